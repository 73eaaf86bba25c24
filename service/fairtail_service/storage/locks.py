"""Which writes wait for which, on PostgreSQL. SQLite has one writer anyway.

A write is brief, unless it is an import or a migration. A brief one whose process has stalled
would hold up every other for as long as that lasts, so those that wait for it end it.
"""

import zlib

import sqlalchemy as sa

_BRIEF, _LONG = "fairtail write", "fairtail long write"
_STALL_SECONDS = 3
MARK_AS_BRIEF = f"SET LOCAL application_name = '{_BRIEF}'"

# idle_in_transaction_session_timeout would miss a process that stalls in the middle of a COPY.
_END_STALLED = sa.text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
        AND application_name = '{_BRIEF}' AND wait_event_type = 'Client'
        AND state_change < now() - interval '{_STALL_SECONDS} s'""")
_LONG_WRITE_RUNS = sa.text(f"""
    SELECT count(*) > 0 FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = '{_LONG}'
        AND wait_event IS DISTINCT FROM 'advisory' AND xact_start < now() - interval '1 s'""")


def serialise(connection: sa.Connection, name: str, *, brief: bool = True) -> None:
    """Let the write transactions that give one name run one at a time, as SQLite's all do."""
    if connection.dialect.name != "sqlite":
        mark = f"set_config('application_name', '{_BRIEF if brief else _LONG}', true)"
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_key(name)}), {mark}")


def live_write(connection: sa.Connection) -> None:
    """An import takes this too, for its last step."""
    serialise(connection, "live writes")


def file_import(connection: sa.Connection) -> None:
    """Apart from live writes, so that events keep arriving during a long import."""
    serialise(connection, "imports", brief=False)


def try_file_import(connection: sa.Connection) -> bool:
    """`file_import`, or False at once if an import is running."""
    attempt = sa.text(f"SELECT pg_try_advisory_xact_lock({_key('imports')})")
    return connection.dialect.name == "sqlite" or bool(connection.scalar(attempt))


def import_is_running(connection: sa.Connection) -> bool:
    """Its lock cannot tell, since each deletion holds that too for a moment."""
    return connection.dialect.name != "sqlite" and bool(connection.scalar(_LONG_WRITE_RUNS))


def deletion(connection: sa.Connection) -> None:
    """It takes away rows that either kind of writer may be relying on."""
    file_import(connection)
    live_write(connection)


def migration(connection: sa.Connection) -> None:
    serialise(connection, "migrations", brief=False)


def end_stalled_writes(connection: sa.Connection) -> None:
    """They roll back, and their callers get an error when they resume."""
    connection.execute(_END_STALLED)


def _key(name: str) -> int:
    return zlib.crc32(f"fairtail.{name}".encode())
