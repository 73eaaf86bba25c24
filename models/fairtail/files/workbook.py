"""Spreadsheets. A sheet is read whole, which its limit of a million rows allows."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fairtail.errors import BadInput
from fairtail.files import grid
from fairtail.files.table import BLOCK_ROWS, SAMPLE_ROWS, Block, Table
from fairtail.files.typed import blocks_of, text_of


def workbook_table(path: Path, wanted: str | None, is_name: grid.IsName) -> Table:
    sheets = _read_sheets(path)
    heads = {name: _head(cells) for name, cells in sheets.items()}
    heads = {name: head for name, head in heads.items() if not all(map(grid.is_blank, head))}
    if not heads:
        raise BadInput(f"{path.name} is empty.")
    if wanted is None:
        # A sheet of notes beside the table is no reason to ask. A second table is.
        headed = [name for name, head in heads.items() if any(any(map(is_name, r)) for r in head)]
        candidates = headed or list(heads)
        wanted = candidates[0] if len(candidates) == 1 else None
    if wanted is None or wanted not in heads:
        listed = ", ".join(map(repr, heads))
        raise BadInput(f"Say with --sheet which sheet of {path.name} to read: {listed}.")
    cells = sheets[wanted]
    header, start, sample = grid.find_layout(heads[wanted], is_name)

    def blocks(_: Sequence[int]) -> Iterator[Block]:
        rows = cells.slice(start).to_batches(BLOCK_ROWS)
        return grid.only_data(blocks_of(rows, range(cells.num_columns), len(cells), start), header)

    return Table(path.name, header, sample, blocks, f"workbook, sheet {wanted!r}")


def _read_sheets(path: Path) -> dict[str, pa.Table]:
    import fastexcel

    sheets = {}
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow()
            trimmed = [pc.utf8_trim_whitespace(text_of(column)) for column in cells.columns]
            sheets[name] = pa.table(trimmed, cells.column_names)
    except fastexcel.FastExcelError:
        raise BadInput(
            f"{path.name} cannot be read as a workbook. If it is a zip archive, unpack it first."
        ) from None
    return sheets


def _head(cells: pa.Table) -> list[tuple[str, ...]]:
    return list(zip(*(column[:SAMPLE_ROWS].to_pylist() for column in cells.columns), strict=True))
