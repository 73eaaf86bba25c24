"""What the tables share. Each is declared beside its queries, and created by `migrations/`."""

import time

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows by itself only for a column that is spelled INTEGER.
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def now_ms() -> int:
    """Times in SQL are whole milliseconds since 1970, UTC."""
    return time.time_ns() // 1_000_000


secret = sa.Table("secret", metadata, sa.Column("value", sa.LargeBinary, nullable=False))


def home_secret(connection: sa.Connection) -> bytes:
    """It keys the hashes of erased ids, and signs list ids."""
    if "secret" not in connection.info:  # It never changes, and each write of events needs it.
        connection.info["secret"] = connection.execute(sa.select(secret.c.value)).scalar_one()
    value: bytes = connection.info["secret"]
    return value
