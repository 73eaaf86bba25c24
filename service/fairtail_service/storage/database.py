"""Connections and transactions, on SQLite or PostgreSQL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from fairtail.errors import BadInput
from fairtail_service.errors import Unavailable
from fairtail_service.settings import Settings

LOCK_WAIT_SECONDS = 2
_MIGRATION_LOCK = 0x6661697274


class Database:
    def __init__(self, url: str, on_change: Callable[[], None] = lambda: None) -> None:
        self.engine = _create_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.on_change = on_change

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Connect to the configured database, and bring its tables up to date."""
        if settings.database_url:
            database = cls(settings.database_url.get_secret_value())
        else:
            settings.home.mkdir(parents=True, exist_ok=True)
            database = cls(f"sqlite:///{settings.home.resolve() / 'fairtail.db'}")
        database.migrate()
        return database

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with _explained(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is durable once the block ends."""
        with _explained(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            changed = connection.info.pop("changed", False)
        if changed:
            self.on_change()

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        package = Path(__file__).parents[1]
        installed = package / "migrations"
        folder = installed if installed.exists() else package.parents[1] / "migrations"
        config = Config()
        config.set_main_option("script_location", str(folder))
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has the `on_conflict_*` methods, in the connection's dialect."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sa.exc.OperationalError as error:
        raise Unavailable(f"The database is not available: {error.orig}. Try again.") from error


def _create_engine(url: str) -> sa.Engine:
    if url.startswith("sqlite"):
        options = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
        engine = sa.create_engine(url, connect_args=options)
        sa.event.listen(engine, "connect", _prepare_sqlite)
        return engine
    if not url.startswith("postgres"):
        raise BadInput("database_url must start with sqlite:/// or postgresql://")
    address = sa.make_url(url).set(drivername="postgresql+psycopg")
    return sa.create_engine(address, pool_pre_ping=True, connect_args={"connect_timeout": 2})


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
