"""What the tables share. Each is declared beside its queries, and created by `migrations/`."""

import time

from sqlalchemy import BigInteger, Integer, MetaData

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows by itself only for a column that is spelled INTEGER.
Key = BigInteger().with_variant(Integer(), "sqlite")


def now_ms() -> int:
    """Times in SQL are whole milliseconds since 1970, UTC."""
    return time.time_ns() // 1_000_000
