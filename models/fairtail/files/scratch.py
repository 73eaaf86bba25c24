"""A DuckDB database that holds a file's rows while they are sorted and merged.

Past a fixed amount of memory it spills to disk. Rows reach it only as Arrow tables: it never sees
a file's name, which it would take for a pattern or a URL.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from fairtail.errors import FairtailError

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "preserve_insertion_order": False,
    "memory_limit": "256MB",
    "threads": 2,  # Each needs its part of the memory.
}


class Scratch:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def fill(self, name: str, parts: Iterable[pa.Table]) -> None:
        """Add to a table, which the first part creates if need be."""
        for part in parts:
            self._connection.register("part", part)
            self.run(f"CREATE TABLE IF NOT EXISTS {name} AS FROM part LIMIT 0")
            self.run(f"INSERT INTO {name} FROM part")
            self._connection.unregister("part")

    def run(self, query: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(query).fetchall()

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
                connection.execute("SET enable_progress_bar = false")
                yield Scratch(connection)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise FairtailError(
                f"There is no room to sort the rows in {tempfile.gettempdir()}. Free some space "
                f"there, or set TMPDIR to a larger disk. ({str(error).splitlines()[0]})"
            ) from error


def rows_of(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    """Through NumPy where that keeps the types, which is many times as fast."""
    columns = (
        column.to_pylist() if column.null_count else column.to_numpy(False).tolist()
        for column in batch.columns
    )
    return zip(*columns, strict=True)
