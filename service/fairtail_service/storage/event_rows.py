"""The events table, and what makes two events the same one."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from fairtail_service.storage import bulk
from fairtail_service.storage.bulk import Row
from fairtail_service.storage.schema import metadata

# With this affinity SQLite keeps whole numbers as integers, which are smaller and quicker to read.
_Number = sa.Double[float]().with_variant(sa.Numeric[float](asdecimal=False), "sqlite")

events = sa.Table(
    "events",
    metadata,
    sa.Column("user_key", sa.BigInteger, primary_key=True),
    sa.Column("item_key", sa.BigInteger, primary_key=True),
    sa.Column("time", sa.BigInteger, primary_key=True),  # NO_TIME where unknown.
    # Imports number their events from 1 up, and each notes the numbers of those it holds.
    # An event that came over HTTP has a negative one, so that no undo can reach it.
    sa.Column("serial", sa.BigInteger, primary_key=True),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("rating", _Number),
    sa.Column("quantity", _Number),
    sa.Column("event_id", sa.Text),
    sqlite_with_rowid=False,
)
_named = events.c.event_id.is_not(None)
sa.Index(None, events.c.event_id, unique=True, sqlite_where=_named, postgresql_where=_named)

COLUMNS = ("user_key", "item_key", "time", "type", "rating", "quantity", "event_id", "serial")
"""The order of an event's row."""
PLACE, FIELDS, EVENT_ID, SERIAL = slice(3), slice(6), 6, 7


def find_originals(connection: sa.Connection, rows: Sequence[Row]) -> Iterator[Row | None]:
    """For each row, the stored event or earlier row that it repeats; None if it is new.

    Two events are one if they have the same id, or if they have the same fields and either has
    no id.
    """
    by_id: dict[str, Row] = {}
    by_fields: dict[Row, Row] = {}

    def remember(row: Row) -> None:
        if row[EVENT_ID] is None:
            by_fields[row[FIELDS]] = row
        else:
            by_id[row[EVENT_ID]] = row
            by_fields.setdefault(row[FIELDS], row)

    places = list(dict.fromkeys(row[PLACE] for row in rows))
    ids = [(row[EVENT_ID],) for row in rows if row[EVENT_ID] is not None]
    for by, keys in (COLUMNS[PLACE], places), (["event_id"], ids):
        for stored in bulk.lookup(connection, events, by, keys, COLUMNS):
            remember(stored)

    for row in rows:
        original = by_fields.get(row[FIELDS])
        if row[EVENT_ID] is not None:
            unnamed = original if original and original[EVENT_ID] is None else None
            original = by_id.get(row[EVENT_ID], unnamed)
        if original is None:
            remember(row)
        yield original
