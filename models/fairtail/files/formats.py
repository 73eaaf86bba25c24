"""Telling the kinds of file apart, by their first bytes rather than by their names."""

import gzip
import io
import re
import shutil
import sys
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from fairtail.errors import BadInput
from fairtail.files.scratch import Scratch, reading_file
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

_STANDARD_INPUT = "-"
_ZIP, _OLD_WORKBOOK, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_NO_TABLE = re.compile(r"(?i)(^|/)(\.|__MACOSX/|readme|licen[cs]e)|(/|\.md|\.pdf|\.html?)$")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')
_SPARSEST = 100  # Places in a sheet's rectangle for each filled cell.
_SMALL_SHEET = 2_000_000  # Places.


def open_table(
    file: FileName, is_name: IsName, encoding: str | None, sheet: str | None, scratch: Scratch
) -> Table:
    """`-` is standard input."""
    name, path = _saved(file, scratch)
    try:
        with reading_file(name), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            if _start(stream).startswith(_ZIP) and not _is_workbook(stream):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_member(name, archive, sheet)))
                path, sheet = scratch.folder / "unpacked", None if sheet == stream.name else sheet
            start = _start(stream)
            if start.startswith(b"PAR1") and not start[4:].isalnum():
                return parquet_table(name, path if path.exists() else _save(stream, path), scratch)
            if start.startswith((_ZIP, _OLD_WORKBOOK)):
                return _workbook_table(name, stream.read(), sheet, is_name, scratch)
            if start.startswith(_GZIP):
                stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb"))
            return text_table(name, stream, encoding, is_name, scratch)
    except UnicodeError:
        raise BadInput(
            f"The text of {name} is damaged, or in an unexpected encoding. "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from None


def _saved(file: FileName, scratch: Scratch) -> tuple[str, Path]:
    """The name to show, and a file that can be read twice, which a pipe cannot."""
    path = Path(file)
    if str(file) == _STANDARD_INPUT:
        return "standard input", _save(sys.stdin.buffer, scratch.folder / "piped")
    if not path.exists():
        raise BadInput(f"There is no file {path}. Check its name and folder.")
    if path.is_fifo():
        with path.open("rb") as pipe:
            return path.name, _save(pipe, scratch.folder / "piped")
    if not path.is_file():
        raise BadInput(f"{path} is a folder or a device. Name one file.")
    return path.name, path


def _save(stream: IO[bytes], path: Path) -> Path:
    with path.open("wb") as saved:
        shutil.copyfileobj(stream, saved)
    return path


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(5)
    stream.seek(0)
    return start


def _is_workbook(stream: IO[bytes]) -> bool:
    with zipfile.ZipFile(stream) as archive:
        return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def _member(name: str, archive: zipfile.ZipFile, wanted: str | None) -> zipfile.ZipInfo:
    tables = [member for member in archive.namelist() if not _NO_TABLE.search(member)]
    if not tables:
        raise BadInput(f"{name} holds no table.")
    if wanted not in tables and len(tables) > 1:
        listed = ", ".join(map(repr, tables[:30]))
        raise BadInput(f"Say with --sheet which file in {name} to read: {listed}.")
    member = archive.getinfo(wanted if wanted in tables else tables[0])
    if member.flag_bits & 1 or member.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):
        raise BadInput(f"{name} has a password, or is packed in a rare way. Unpack it first.")
    return member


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

    if content.startswith(_ZIP):
        _refuse_stray_cells(name, content)
    try:
        book = fastexcel.read_excel(content)
        return {
            title: pa.table(book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string"))
            for title in book.sheet_names
        }
    except fastexcel.FastExcelError:
        raise BadInput(f"{name} cannot be read as a workbook. Save it again.") from None


def _refuse_stray_cells(name: str, content: bytes) -> None:
    """The reader makes room for every place between a sheet's corners, and aborts if it cannot."""
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        for part in filter(re.compile(r"(?i).*sheet.*\.xml$").match, book.namelist()):
            filled, right, bottom = 0, b"A", 1
            with book.open(part) as sheet:
                tail = b""
                while piece := sheet.read(2**22):
                    if cells := _FILLED_CELL.findall(tail + piece):
                        letters, rows = zip(*cells, strict=True)
                        right = max(right, *set(letters), key=lambda one: (len(one), one))
                        filled, bottom = filled + len(cells), max(bottom, *map(int, set(rows)))
                    tail = piece[-200:]
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(right)))
            if width * bottom > max(_SMALL_SHEET, _SPARSEST * filled):
                raise BadInput(
                    f"A sheet of {name} reaches to column {right.decode()} and row {bottom:,}, "
                    "and is nearly empty. Delete the stray cells there, or save the table as CSV."
                )


def _head(cells: pa.Table) -> list[list[str]]:
    return [[cell or "" for cell in row.values()] for row in cells[:SAMPLE_ROWS].to_pylist()]
