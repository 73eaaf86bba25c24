"""Telling the kinds of file apart, by their first bytes rather than by their names."""

import gzip
import zlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO, cast

import duckdb
import pyarrow as pa

from fairtail.errors import BadInput
from fairtail.files.scratch import Scratch
from fairtail.files.summary import Summary
from fairtail.files.table import (
    SAMPLE_ROWS,
    IsName,
    Lines,
    Table,
    cells_query,
    find_layout,
    is_blank,
)
from fairtail.files.text import text_table
from fairtail.files.typed import parquet_table

FileName = str | PathLike[str]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(
    file: FileName, is_name: IsName, encoding: str | None, sheet: str | None, scratch: Scratch
) -> Table:
    path = Path(file)
    name = path.name
    if not path.exists():
        raise BadInput(f"There is no file {path}. Check its name and folder.")
    if not path.is_file():
        raise BadInput(f"{path} is a folder or a pipe. Name one saved file.")
    try:
        with path.open("rb") as raw:
            start = raw.peek(5)[:5]
            if start.startswith(b"PAR1") and not start[4:].isalnum():
                return parquet_table(name, path, scratch)
            if start.startswith(_WORKBOOKS):
                return _workbook_table(name, raw.read(), sheet, is_name, scratch)
            stream = gzip.GzipFile(fileobj=raw) if start.startswith(b"\x1f\x8b") else raw
            return text_table(name, cast(IO[bytes], stream), encoding, is_name, scratch)
    except UnicodeError:
        raise BadInput(
            f"The text of {name} is damaged, or in an unexpected encoding. "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error, duckdb.InvalidInputException):
        raise BadInput(f"{name} is cut short or damaged. Copy it again.") from None


def _workbook_table(
    name: str, content: bytes, wanted: str | None, is_name: IsName, scratch: Scratch
) -> Table:
    """A sheet is read whole, which its limit of a million rows allows."""
    sheets = _read_sheets(name, content)
    heads = {title: _head(cells) for title, cells in sheets.items()}
    heads = {title: head for title, head in heads.items() if not all(map(is_blank, head))}
    if not heads:
        raise BadInput(f"{name} is empty.")
    if wanted is None:
        # A sheet of notes beside the table is no reason to ask. A second table is.
        headed = [title for title in heads if any(any(map(is_name, row)) for row in heads[title])]
        candidates = headed or list(heads)
        wanted = candidates[0] if len(candidates) == 1 else None
    if wanted is None or wanted not in heads:
        listed = ", ".join(map(repr, heads))
        raise BadInput(f"Say with --sheet which sheet of {name} to read: {listed}.")
    header, start, sample = find_layout(heads[wanted], is_name)
    scratch.view("sheet", sheets[wanted].slice(start))

    def load(columns: Sequence[int], _: Summary) -> Lines:
        scratch.run(cells_query("sheet", ((column, f"#{column + 1}") for column in columns)))
        return Lines(start + 1)

    return Table(name, f"workbook, sheet {wanted!r}", header, sample, load)


def _read_sheets(name: str, content: bytes) -> dict[str, pa.Table]:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        return {
            title: pa.table(book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string"))
            for title in book.sheet_names
        }
    except fastexcel.FastExcelError:
        raise BadInput(
            f"{name} cannot be read as a workbook. If it is a zip archive, unpack it first."
        ) from None


def _head(cells: pa.Table) -> list[list[str]]:
    return [[cell or "" for cell in row.values()] for row in cells[:SAMPLE_ROWS].to_pylist()]
