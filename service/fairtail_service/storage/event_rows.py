"""The events table, and what makes two events the same one."""

from collections.abc import Iterable, Iterator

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
    sa.Column("price", _Number),
    sa.Column("order_id", sa.Text),
    sqlite_with_rowid=False,
)
_named = events.c.event_id.is_not(None)
# Not unique, or a live write would wait for a running import that has stored the same id.
sa.Index(None, events.c.event_id, sqlite_where=_named, postgresql_where=_named)

COLUMNS = (
    *("user_key", "item_key", "time", "type", "rating", "quantity"),
    *("event_id", "price", "order_id", "serial"),
)
"""The order of an event's row. The price and the order are no part of its identity."""
PLACE, FIELDS, EVENT_ID, SERIAL = slice(3), slice(6), 6, 9


def rows_at(connection: sa.Connection, rows: Iterable[Row]) -> list[Row]:
    """The stored events that have the user, item and time of one of these."""
    places = list(dict.fromkeys(row[PLACE] for row in rows))
    return bulk.lookup(connection, events, COLUMNS[PLACE], places, COLUMNS)


def rows_named(connection: sa.Connection, rows: Iterable[Row]) -> list[Row]:
    """The stored events that have the id of one of these."""
    ids = [(row[EVENT_ID],) for row in rows if row[EVENT_ID] is not None]
    return bulk.lookup(connection, events, ["event_id"], ids, COLUMNS)


def find_originals(rows: Iterable[Row], stored: Iterable[Row]) -> Iterator[Row | None]:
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

    for row in stored:
        remember(row)
    for row in rows:
        original = by_fields.get(row[FIELDS])
        if row[EVENT_ID] is not None:
            unnamed = original if original and original[EVENT_ID] is None else None
            original = by_id.get(row[EVENT_ID], unnamed)
        if original is None:
            remember(row)
        yield original


def execute_for_each(
    connection: sa.Connection, statement: sa.Update | sa.Delete, rows: Iterable[Row]
) -> None:
    """Update or delete these stored events."""
    itself = (column == sa.bindparam(f"old_{column.name}") for column in events.primary_key)
    names = [f"old_{name}" for name in COLUMNS]
    if values := [dict(zip(names, row, strict=True)) for row in rows]:
        connection.execute(statement.where(*itself), values)
