"""Parquet files and frames, whose cells have types."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from fairtail.data.fields import EXACT_FLOATS
from fairtail.errors import BadInput
from fairtail.files.table import BLOCK_ROWS, Block, Table

EXACT_MARK = {b"fairtail": b"exact"}
"""In the metadata of the Parquet files that we write."""


def parquet_table(path: Path) -> Table:
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> BadInput:
        return BadInput(f"{path.name} is not a whole Parquet file ({error}). Copy it again.")

    def blocks(columns: Sequence[int]) -> Iterator[Block]:
        names = [schema.names[column] for column in columns]
        try:
            with path.open("rb") as stream:
                file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
                batches = file.iter_batches(BLOCK_ROWS, columns=names, use_threads=False)
                named = (batch.select(names) for batch in batches)
                yield from blocks_of(named, columns, file.metadata.num_rows)
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from None

    try:
        with path.open("rb") as stream:
            schema = pq.read_schema(stream)
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    exact = EXACT_MARK.items() <= (schema.metadata or {}).items()
    return Table(path.name, schema.names, [], blocks, "Parquet", exact=exact)


def frame_table(frame: Any) -> Table:
    """A pandas or polars frame, or anything else that Arrow makes a table of."""
    try:
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise BadInput(
            f"Pass a pandas, polars or Arrow table, with one type in each column: {error}"
        ) from None

    def blocks(columns: Sequence[int]) -> Iterator[Block]:
        return blocks_of(table.select(columns).to_batches(BLOCK_ROWS), columns, len(table))

    return Table("the frame", table.column_names, [], blocks, "frame")


def blocks_of(
    batches: Iterable[pa.RecordBatch], columns: Sequence[int], rows: int, passed: int = 0
) -> Iterator[Block]:
    for batch in batches:
        lines = np.arange(len(batch)) + passed + 1
        passed += len(batch)
        cells = dict(zip(columns, map(text_of, batch.columns), strict=True))
        yield Block(lines, cells, passed / max(rows, 1))


def text_of(column: pa.Array) -> pa.StringArray:
    """As a CSV file would hold it, so that one set of rules reads every kind of file."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary.cast(_plain(column.type.value_type)).take(column.indices)
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        column = _digits(column)
    elif pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    elif pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        column = pa.array(map(cell_text, column.to_pylist()), pa.string())
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise BadInput(f"A column of type {column.type} cannot be read. Make it text.") from None


def _plain(kind: pa.DataType) -> pa.DataType:
    """Arrow cannot `take` from the string views in which polars keeps categories."""
    return pa.string() if pa.types.is_string_view(kind) else kind


def _digits(column: pa.Array) -> pa.StringArray:
    """Whole numbers without a fraction or an exponent, since they may be ids."""
    if pa.types.is_decimal(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0*$", "")
    numbers = column.cast(pa.float64())
    whole = pc.and_(
        pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 1.0 * EXACT_FLOATS)
    )
    digits = numbers.cast(pa.int64(), safe=False).cast(pa.string())
    text = pc.if_else(whole, digits, column.cast(pa.string()))
    return pc.if_else(pc.is_nan(numbers), "", text)


def cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, list | dict):
        return orjson.dumps(value, default=str).decode()
    return str(value)
