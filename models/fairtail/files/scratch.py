"""A DuckDB database that holds a file's rows while they are sorted and merged.

Past a fixed amount of memory it spills to disk. It reads only files in its own folder, since it
would take a user's file name for a pattern or a URL.
"""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from fairtail.errors import BadInput, FairtailError

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "256MB",
    "threads": 2,  # Each needs its part of the memory.
}


class Scratch:
    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._connection = connection
        self.folder = folder

    def view(self, name: str, table: pa.Table) -> None:
        self._connection.register(name, table)

    def fill(self, name: str, parts: Iterable[pa.Table]) -> None:
        """Add to a table, which the first part creates if need be."""
        for part in parts:
            self.view("part", part)
            self.run(f"CREATE TABLE IF NOT EXISTS {name} AS FROM part LIMIT 0")
            self.run(f"INSERT INTO {name} FROM part")
            self._connection.unregister("part")

    def run(self, query: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(query).fetchall()

    def one(self, query: str) -> Any:
        return self.run(query)[0][0]

    def rows(self, query: str) -> Iterator[tuple[Any, ...]]:
        return chain.from_iterable(map(rows_of, self.batches(query)))

    def batches(self, query: str, size: int = 50_000) -> Iterator[pa.RecordBatch]:
        with self._connection.cursor() as cursor:
            yield from pa.RecordBatchReader.from_stream(cursor.sql(query).to_arrow_reader(size))

    def table(self, query: str) -> pa.Table:
        return pa.table(self._connection.sql(query))


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="fairtail-") as folder:
        try:
            with duckdb.connect(config={**_SETTINGS, "temp_directory": folder}) as connection:
                connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
                yield Scratch(connection, Path(folder))
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise FairtailError(
                f"There is no room to sort the rows in {tempfile.gettempdir()}. Free some space "
                f"there, or set TMPDIR to a larger disk. ({str(error).splitlines()[0]})"
            ) from error


@contextmanager
def reading_file(name: str) -> Iterator[None]:
    """One message for a damaged file, whoever finds it. Lack of room is left to `open_scratch`."""
    try:
        yield
    except (duckdb.Error, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, duckdb.OutOfMemoryException) or "No space" in str(error):
            raise
        raise BadInput(f"{name} is cut short or damaged. Copy it again.") from error


def literal(text: object) -> str:
    """
    >>> literal("it's")
    "'it''s'"
    """
    return "'" + str(text).replace("'", "''") + "'"


def rows_of(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    """Through NumPy where that keeps the types, which is many times as fast."""
    columns = (
        column.to_pylist() if column.null_count else column.to_numpy(False).tolist()
        for column in batch.columns
    )
    return zip(*columns, strict=True)
