"""The keys that an import gives to new users and items.

On PostgreSQL they are committed at once. Otherwise a live event for one of them would wait for
the whole import, and every other event would wait behind that one. If the import then fails or is
killed, the next command, job or server to start takes them away again.
"""

from collections.abc import Iterable
from contextlib import suppress

import sqlalchemy as sa

from fairtail_service.errors import Unavailable
from fairtail_service.storage import locks
from fairtail_service.storage.bulk import ensure_keys
from fairtail_service.storage.changes import record
from fairtail_service.storage.database import Database, aside
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.items import items, layers
from fairtail_service.storage.schema import Key, metadata
from fairtail_service.storage.users import users

_IDS_AT_ONCE = 5000  # Live writes wait for this many.

# A row is committed with some keys, and deleted by their import. So it outlives only a failed one.
key_claims = sa.Table(
    "key_claims", metadata, sa.Column("number", Key, primary_key=True), sqlite_autoincrement=True
)


def claim_keys(connection: sa.Connection, table: sa.Table, ids: Iterable[str]) -> dict[str, int]:
    """`ensure_keys`, for a transaction that holds `locks.file_import`."""
    names = list(ids)
    keys: dict[str, int] = {}
    for start in range(0, len(names), _IDS_AT_ONCE):
        with aside(connection) as brief:
            locks.live_write(brief)
            keys |= ensure_keys(brief, table, names[start : start + _IDS_AT_ONCE])
            claim = brief.scalar(key_claims.insert().returning(key_claims.c.number))
        connection.execute(key_claims.delete().where(key_claims.c.number == claim))
    return keys


def release_abandoned_keys(database: Database) -> None:
    with suppress(Unavailable):
        with database.read() as connection:
            if connection.scalar(key_claims.select().limit(1)) is None:
                return
        with database.write() as connection:
            if locks.try_file_import(connection):
                locks.live_write(connection)
                if connection.execute(key_claims.delete()).rowcount:
                    remove_unused(connection)
                    record(connection, "reload")


def remove_unused(connection: sa.Connection) -> tuple[int, int]:
    """Delete the users and the items that nothing refers to, and give how many of each."""

    def remove(table: sa.Table, *uses: sa.Column[int]) -> int:
        unused = sa.except_(sa.select(table.c.key), *(sa.select(use).distinct() for use in uses))
        return connection.execute(table.delete().where(table.c.key.in_(unused))).rowcount

    return remove(users, events.c.user_key), remove(items, events.c.item_key, layers.c.item_key)
