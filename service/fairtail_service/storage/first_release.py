"""Recognising the rows of a file that release 0.1.0 has stored already.

It found fewer columns, so it may have stored a row with no type, time or quantity where the same
row now has one. Those are different events by their fields, and the file would be stored twice.
"""

import pyarrow as pa
import sqlalchemy as sa

from fairtail.files.event_file import EventRows
from fairtail.files.scratch import rows_of
from fairtail_service.storage import locks
from fairtail_service.storage.bulk import find_keys
from fairtail_service.storage.event_rows import FIELDS, SERIAL, rows_at
from fairtail_service.storage.items import items
from fairtail_service.storage.schema import metadata
from fairtail_service.storage.users import users

first_release = sa.Table(
    "first_release",
    metadata,
    sa.Column("last_serial", sa.BigInteger, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
)
"""Its last import of events. There is no row in a home where it made none."""

STORED_EARLIER = "stays as release 0.1.0 stored it"


def drop_stored_earlier(connection: sa.Connection, rows: EventRows) -> None:
    """Those rows join the summary's skipped ones. Call it in the import's own transaction."""
    last = connection.execute(first_release.select()).first()
    if last is None or not rows.as_first_read():
        return
    locks.file_import(connection)
    rows.scratch.run("CREATE OR REPLACE TABLE stored (line BIGINT)")
    # A later event was in no file of that time, however like a stored one it was read then.
    for batch in rows.scratch.batches(f"""
        SELECT line, user_id, item_id, time, type, rating, quantity FROM first_read
        WHERE line IN (SELECT line FROM events WHERE time <= {last.time})"""):
        user_keys = find_keys(connection, users, batch["user_id"].unique().to_pylist())
        item_keys = find_keys(connection, items, batch["item_id"].unique().to_pylist())
        by_line = {
            line: (user_keys[user], item_keys[item], *fields)
            for line, user, item, *fields in rows_of(batch)
            if user in user_keys and item in item_keys
        }
        near = rows_at(connection, by_line.values())
        stored = {row[FIELDS] for row in near if 0 < row[SERIAL] <= last.last_serial}
        if lines := [line for line, row in by_line.items() if row in stored]:
            rows.scratch.fill("stored", [pa.table({"line": lines})])
    rows.drop("line IN (FROM stored)", STORED_EARLIER)
