"""Turns among writers on PostgreSQL, until the transaction ends. SQLite has one writer anyway.

Imports have a lock of their own, so that events keep arriving during one. A write that deletes
what either kind may be relying on takes both, in the order given here.
"""

import sqlalchemy as sa

IMPORTS = 0x6661697201
LIVE_WRITES = 0x6661697202


def take(connection: sa.Connection, *locks: int) -> None:
    if connection.dialect.name != "sqlite":
        for lock in locks:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({lock})")
