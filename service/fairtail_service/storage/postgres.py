"""PostgreSQL connections that give up on a server which has gone silent."""

import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sa

from fairtail.errors import BadInput

_SILENCE_SECONDS = 1.0
_CONNECT_SECONDS = 2  # The least that libpq allows.
_OPTIONS = {
    "connect_timeout": _CONNECT_SECONDS,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "client_encoding": "utf8",
    "autocommit": True,  # `Database` begins each transaction itself, along with its settings.
    "prepare_threshold": None,  # A pooler may give each transaction another session.
}


def create_engine(url: sa.URL, lock_wait_seconds: int) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_timeout=lock_wait_seconds,
        hide_parameters=True,
    )
    server = _Server()
    sa.event.listen(engine, "do_connect", server.connect)
    return engine


class _Server:
    """Once it has timed out, one caller at a time tries it again, and the rest fail at once."""

    def __init__(self) -> None:
        self._next_try: float | None = None

    def connect(self, _dialect: Any, _record: Any, _args: Any, options: Any) -> _Connection:
        self._options = _OPTIONS | options
        connection = self._dial()
        connection.server = self
        return connection

    def is_silent(self) -> bool:
        try:
            self._dial().close()
        except psycopg.OperationalError as error:  # "Too many connections" is an answer, too.
            return isinstance(error, psycopg.errors.ConnectionTimeout)
        return False

    def _dial(self) -> _Connection:
        if self._next_try is not None:
            if time.monotonic() < self._next_try:
                raise psycopg.errors.ConnectionTimeout("the server does not answer")
            self._next_try = time.monotonic() + _CONNECT_SECONDS
        try:
            connection = _Connection.connect(**self._options)
        except psycopg.errors.ConnectionTimeout:
            self._next_try = time.monotonic() + _SILENCE_SECONDS
            raise
        except psycopg.ProgrammingError as error:
            raise BadInput(f"database_url was not accepted: {str(error).strip()}.") from None
        self._next_try = None
        return connection


class _Connection(psycopg.Connection[Any]):
    """A frozen server keeps its sockets open, so no TCP setting notices it, and a statement
    timeout would end long imports. Instead, a long wait checks that new connections are answered.
    """

    server: _Server

    def wait(self, gen: Generator[Any, Any, Any], *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        try:
            wanted = next(steps)
            heard_at = time.monotonic()
            while True:
                ready = yield wanted
                if ready:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > _SILENCE_SECONDS:
                    if self.server.is_silent():
                        self.pgconn.finish()
                        raise psycopg.OperationalError("the server does not answer")
                    heard_at = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as finished:
            return finished.value
