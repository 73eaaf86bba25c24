"""Ids to keys: small numbers that are never reused, for users and items alike."""

from collections.abc import Iterable

import sqlalchemy as sa

from fairtail_service.storage import bulk
from fairtail_service.storage.database import upsert


def all_keys(connection: sa.Connection, table: sa.Table) -> dict[str, int]:
    return dict(iter(connection.execute(sa.select(table.c.id, table.c.key))))


def find_keys(connection: sa.Connection, table: sa.Table, ids: Iterable[str]) -> dict[str, int]:
    return dict(bulk.lookup(connection, table, ["id"], list(zip(ids)), ["id", "key"]))


def ensure_keys(connection: sa.Connection, table: sa.Table, ids: Iterable[str]) -> dict[str, int]:
    """Ids that have no key get one, in the order given."""
    distinct = dict.fromkeys(ids)
    keys = find_keys(connection, table, distinct)
    if new := [name for name in distinct if name not in keys]:
        listed = bulk.listed(connection, new).where(sa.true())  # SQLite's grammar needs a WHERE.
        connection.execute(
            upsert(connection, table).from_select(["id"], listed).on_conflict_do_nothing()
        )
        keys |= find_keys(connection, table, new)
    return keys
