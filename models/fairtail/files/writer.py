"""Writing a table as CSV or Parquet. The file appears whole, or not at all."""

import gzip
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from fairtail.errors import BadInput, FairtailError
from fairtail.files.cells import escape
from fairtail.files.typed import EXACT_MARK

Parts = Iterable[pa.RecordBatch | pa.Table]


def write_table(path: Path, schema: pa.Schema, parts: Parts) -> int:
    """The file's extension chooses the format. Gives the number of rows."""
    name = path.name.lower()
    if not name.endswith((".csv", ".csv.gz", ".parquet")):
        raise BadInput(f"End the name {path.name} with .csv, .csv.gz or .parquet.")
    with replacing(path) as stream:
        if name.endswith(".parquet"):
            return _write_parquet(stream, schema, parts)
        if name.endswith(".csv"):
            return write_csv(stream, schema, parts)
        with gzip.GzipFile(path.stem, "wb", compresslevel=3, fileobj=stream) as packed:
            return write_csv(cast(BinaryIO, packed), schema, parts)


def write_csv(stream: BinaryIO, schema: pa.Schema, parts: Parts) -> int:
    """UTF-8, with no text that a spreadsheet would run as a formula."""
    stream.write(",".join(schema.names).encode() + b"\n")
    rows = 0
    for part in parts:
        if len(part):
            cells = [_cells(column) for column in pa.table(part).cast(schema).columns]
            lines = pc.binary_join_element_wise(*cells, ",").combine_chunks()
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            stream.write(text[0].as_buffer())
            stream.write(b"\n")
            rows += len(part)
    return rows


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow's own CSV writer would put every text in quotes, the header's too."""
    if pa.types.is_timestamp(column.type):
        text = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        text = pc.binary_join_element_wise(pc.utf8_replace_slice(text, 10, 11, "T"), "Z", "")
    elif pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        text = escape(column.cast(pa.string()))
        # Also at a `;`, after which a European spreadsheet would start a cell: perhaps a formula.
        needs_quotes = pc.match_substring_regex(text, r'[",;\t\r\n]|^[\pZ\pC]|[\pZ\pC]$')
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(needs_quotes, quoted, text)
    else:
        text = column.cast(pa.string())
    return text.fill_null("")


def _write_parquet(stream: BinaryIO, schema: pa.Schema, parts: Parts) -> int:
    import pyarrow.parquet as pq

    rows = 0
    with pq.ParquetWriter(stream, schema.with_metadata(EXACT_MARK)) as writer:
        for part in parts:
            writer.write_table(pa.table(part).cast(schema))
            rows += len(part)
    return rows


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".fairtail-{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as stream:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise FairtailError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
