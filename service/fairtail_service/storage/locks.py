"""Which writes to the data wait for which, on PostgreSQL. SQLite has one writer anyway."""

import sqlalchemy as sa

from fairtail_service.storage.database import serialise


def live_write(connection: sa.Connection) -> None:
    serialise(connection, "live writes")


def file_import(connection: sa.Connection) -> None:
    """Apart from live writes, so that events keep arriving during a long import."""
    serialise(connection, "imports")


def deletion(connection: sa.Connection) -> None:
    """It takes away rows that either kind of writer may be relying on."""
    file_import(connection)
    live_write(connection)
