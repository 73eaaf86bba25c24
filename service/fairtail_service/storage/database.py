"""Connections and transactions, on SQLite or PostgreSQL."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from fairtail.errors import BadInput, FairtailError
from fairtail_service.errors import Busy, OutOfSpace, ReadOnly, Unavailable, Unreachable
from fairtail_service.settings import Settings
from fairtail_service.storage import locks
from fairtail_service.storage.notices import Notices

LOCK_WAIT_SECONDS = 2
_MIGRATION_WAIT_SECONDS = 600
_PACKAGE = Path(__file__).parents[1]
_URL_FORMS = (
    "database_url must look like sqlite:///path/to/file.db or "
    "postgresql://user:password@host:5432/name, with any @ or / in the password percent-encoded."
)
_NOT_OURS = (
    "This database holds another application's tables. "
    "Create an empty one for fairtail, and name it in database_url."
)
# Settings last for one transaction: behind a pooler, the next may be another client's. The level
# is named since the server's default may be any. Writes that take turns need each other's rows.
_LOCK_WAIT = f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'"
_BEGIN_READ = {
    "sqlite": "BEGIN",
    "postgresql": f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_LOCK_WAIT}",
}
_BEGIN_WRITE = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": f"BEGIN ISOLATION LEVEL READ COMMITTED; {_LOCK_WAIT}; {locks.MARK_AS_BRIEF}",
}


class Database:
    def __init__(self, url: str, redis_url: str | None = None) -> None:
        self.engine = _create_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._turns = threading.Condition()
        self._writers: list[object] = []
        self.notices = Notices()
        if redis_url:
            from fairtail_service.storage.redis_notices import RedisNotices

            # Several installations may share one Redis.
            place = f"{self.engine.url.host}:{self.engine.url.port}/{self.engine.url.database}"
            self.notices = RedisNotices(redis_url, hashlib.sha256(place.encode()).hexdigest()[:16])

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Connect to the configured database, and bring its tables up to date."""
        if settings.database_url:
            url = settings.database_url.get_secret_value()
        else:
            settings.home.mkdir(0o700, parents=True, exist_ok=True)
            file = sa.URL.create("sqlite", database=str(settings.home.resolve() / "fairtail.db"))
            url = file.render_as_string()
        database = cls(url, settings.redis_url.get_secret_value() if settings.redis_url else None)
        try:
            database.migrate()
        except BaseException:
            database.close()
            raise
        return database

    def close(self) -> None:
        self.notices.close()
        self.engine.dispose()

    def read(self) -> AbstractContextManager[sa.Connection]:
        return reading(self.engine)

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is durable once the block ends."""
        with self._in_turn(), _writing(self.engine) as connection:
            yield connection
            changed = connection.info.pop("changed", False)
        if changed:
            self.notices.publish()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """First come, first served. SQLite's own waiting is by polls, so a writer can starve."""
        if not self.is_sqlite:
            yield
            return
        ticket, queue = object(), self._writers
        try:
            with self._turns:
                queue.append(ticket)
                if not self._turns.wait_for(lambda: queue[0] is ticket, LOCK_WAIT_SECONDS):
                    raise Busy
            yield
        finally:
            with self._turns:
                queue.remove(ticket)
                self._turns.notify_all()

    def migrate(self) -> None:
        """Of processes that start together, one migrates and the others wait for it."""
        patiently(self._migrate_if_behind, _MIGRATION_WAIT_SECONDS, Busy)

    def _migrate_if_behind(self) -> None:
        installed = _PACKAGE / "migrations"
        folder = installed if installed.exists() else _PACKAGE.parents[1] / "migrations"
        newest = max(path.name[:4] for path in folder.glob("versions/[0-9]*.py"))
        # Only a read, because a long import may hold the write lock.
        with self.read() as connection:
            current = _schema_version(connection)
        if current == newest:
            return
        if current > newest:
            raise FairtailError("A newer fairtail has migrated this database. Upgrade to open it.")

        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        with self.write() as connection:
            locks.migration(connection)
            if not (current or self.is_sqlite):
                _require_utf8(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


@contextmanager
def reading(engine: sa.Engine) -> Iterator[sa.Connection]:
    """One consistent snapshot."""
    with _explained(), engine.connect() as connection:
        _begin(connection, _BEGIN_READ)
        yield connection


def aside(connection: sa.Connection) -> AbstractContextManager[sa.Connection]:
    """A write that commits while this one is still open. SQLite allows none, so it is this one."""
    if connection.dialect.name == "sqlite":
        return nullcontext(connection)
    return _writing(connection.engine)


def require_writable(connection: sa.Connection) -> None:
    if (
        connection.dialect.name != "sqlite"
        and _setting(connection, "transaction_read_only") == "on"
    ):
        raise ReadOnly


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has the `on_conflict_*` methods, in the connection's dialect."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def patiently[T](work: Callable[[], T], seconds: float, *on: type[Unavailable]) -> T:
    """Try again after these errors, for up to `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except on:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


@contextmanager
def _writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    try:
        with _explained(), engine.connect() as connection:
            _begin(connection, _BEGIN_WRITE)
            yield connection
            connection.commit()
    except Unavailable as error:
        with suppress(sa.exc.OperationalError, sa.exc.TimeoutError):
            _clear_the_cause(engine, error)
        raise


def _begin(connection: sa.Connection, statements: dict[str, str]) -> None:
    """This also finds out if a pooled connection has died, which saves a round trip for a ping."""
    try:
        connection.exec_driver_sql(statements[connection.dialect.name])
    except sa.exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()
        connection.exec_driver_sql(statements[connection.dialect.name])


def _clear_the_cause(engine: sa.Engine, error: Unavailable) -> None:
    """So that the next write may succeed."""
    match error, engine.name:
        case OutOfSpace(), "sqlite":  # Its log keeps the space that the failed write took.
            with engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        case Busy(), "postgresql":
            with engine.connect() as connection:
                locks.end_stalled_writes(connection)
        case ReadOnly(), _:  # After a failover, new connections may reach the new primary.
            engine.dispose()


def _schema_version(connection: sa.Connection) -> str:
    tables = set(sa.inspect(connection).get_table_names())
    if "alembic_version" not in tables:
        return ""
    if not {"revision", "changes"} <= tables:  # The first migration makes them.
        raise FairtailError(_NOT_OURS)
    return str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))


def _require_utf8(connection: sa.Connection) -> None:
    if (encoding := _setting(connection, "server_encoding")) != "UTF8":
        raise FairtailError(
            f"This database's encoding is {encoding}, and ids may hold any character. "
            "Create one with `createdb --encoding UTF8 --template template0`."
        )


def _setting(connection: sa.Connection, name: str) -> str:
    return str(connection.scalar(sa.select(sa.func.current_setting(name))))


@contextmanager
def _explained() -> Iterator[None]:
    """Turn the database's own troubles into errors that a user can act on."""
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise Busy from error
    except Exception as error:
        # COPY and other bulk paths use the driver directly, so its errors can come unwrapped.
        cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
        reason = str(cause).partition("\n")[0].rstrip(".")
        if code.startswith(("SQLITE_BUSY", "55P03", "40P01")):
            raise Busy from error
        if code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100"):
            raise OutOfSpace("to the database") from error
        if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise Unavailable(f"The database is damaged: {reason}. Restore a backup.") from error
        if code.startswith("SQLITE_IOERR"):
            raise Unavailable(f"The database failed: {reason}. Is the disk full?") from error
        if code == "25006":
            raise ReadOnly from error
        if code == "42P07" or (code == "SQLITE_ERROR" and reason.endswith("already exists")):
            raise FairtailError(_NOT_OURS) from error
        operational = any(kind.__name__ == "OperationalError" for kind in type(cause).__mro__)
        if operational or code in ("42501", "25P03"):  # No privilege; ended for being idle.
            raise Unreachable(reason) from error
        raise


def _create_engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:  # Their messages may quote the password.
        raise BadInput(_URL_FORMS) from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _create_sqlite_engine(url)
    # After a bare @ in the password, the rest of it would pass for a host and show up in errors.
    if url.get_backend_name() not in ("postgres", "postgresql") or "@" in (url.host or ""):
        raise BadInput(_URL_FORMS)

    from fairtail_service.storage import postgres

    return postgres.create_engine(url, LOCK_WAIT_SECONDS)


def _create_sqlite_engine(url: sa.URL) -> sa.Engine:
    if sqlite3.sqlite_version_info < (3, 35):  # For RETURNING.
        raise FairtailError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and fairtail needs 3.35. "
            "Use a newer build of Python, or set database_url to a PostgreSQL database."
        )
    # It will hold user ids and the home's secret. SQLite gives its log the same permissions.
    with suppress(OSError):
        Path(str(url.database)).touch(0o600, exist_ok=False)
    options = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=options, hide_parameters=True, max_overflow=-1)
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # On macOS, plain fsync stops at the drive's cache.
    connection.execute("PRAGMA secure_delete = ON")  # Erased events must not linger in free pages.
    connection.execute("PRAGMA cache_size = -32000")  # KiB
    connection.execute("PRAGMA journal_size_limit = 64000000")  # The log shrinks after an import.
