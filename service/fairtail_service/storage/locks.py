"""Which writes to the data wait for which, on PostgreSQL. SQLite has one writer anyway."""

import zlib

import sqlalchemy as sa


def serialise(connection: sa.Connection, name: str) -> None:
    """Let the write transactions that give one name run one at a time, as SQLite's all do."""
    if connection.dialect.name != "sqlite":
        key = sa.literal(zlib.crc32(f"fairtail.{name}".encode()), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))


def live_write(connection: sa.Connection) -> None:
    serialise(connection, "live writes")


def file_import(connection: sa.Connection) -> None:
    """Apart from live writes, so that events keep arriving during a long import."""
    serialise(connection, "imports")


def deletion(connection: sa.Connection) -> None:
    """It takes away rows that either kind of writer may be relying on."""
    file_import(connection)
    live_write(connection)
