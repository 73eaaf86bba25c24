"""Turning a table's text into values, setting aside the rows where that fails."""

import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtail.arrays import Counts, Flags
from fairtail.data.fields import MAX_ID_LENGTH, clean_id
from fairtail.errors import BadInput
from fairtail.files import escapes
from fairtail.files.columns import Columns
from fairtail.files.conventions import Ambiguous
from fairtail.files.summary import EXAMPLES, Summary
from fairtail.files.table import Block, Table

Progress = Callable[[float], None]
"""Told the share of the work that is done."""

_PLAIN_ID = rf"^[0-9A-Za-z]([ -*\-/-~]{{0,{MAX_ID_LENGTH - 2}}}[0-9A-Za-z])?$"
"""Needs no tidying, and so no visit from Python."""
_WHOLE_NUMBER = re.compile(escapes.WHOLE_NUMBER)
_ROUNDED_NUMBER = re.compile(escapes.ROUNDED_NUMBER)


class Reading:
    """A table, the columns chosen in it, and the account of its rows."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self.table = table
        self.columns = columns
        used = {field: table.label(column) for field, column in columns.items()}
        others = [column for column in range(table.width) if column not in columns.values()]
        form = table.form if table.header is not None else f"{table.form}, no header"
        self.summary = Summary(table.name, form, used, [table.label(column) for column in others])

    def sieves(self, progress: Progress | None) -> Iterator["Sieve"]:
        for block in self.table.blocks(sorted(set(self.columns.values()))):
            yield Sieve(self, block)
            if progress:
                progress(block.done)
        self.summary.require_mostly_usable()

    def all_cells(self, *fields: str) -> Iterator[str]:
        """The texts in these fields' columns, with few repeats."""
        columns = sorted({self.columns[field] for field in fields if field in self.columns})
        for block in self.table.blocks(columns):
            for column in columns:
                yield from block.cells[column].unique().to_pylist()

    def text(self, cell: str) -> str:
        return cell if self.table.exact else escapes.unescape(cell) or cell

    def id(self, cell: str) -> str:
        if self.table.exact:
            return clean_id(cell)
        if kept := escapes.unescape(cell):
            return clean_id(kept)
        cell = cell.rstrip("\0")  # Left by fixed-width exports.
        if _ROUNDED_NUMBER.fullmatch(cell):
            raise ValueError("is a long number that was rounded; save that column as text")
        return clean_id(whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else cell)

    def optional_id(self, cell: str) -> str | None:
        return self.id(cell) if cell.strip() else None


class Sieve:
    """One block. Converting a field sets aside the rows where it is unusable."""

    def __init__(self, reading: Reading, block: Block) -> None:
        self._reading = reading
        self._lines = block.lines
        self.cells = {field: block.cells[column] for field, column in reading.columns.items()}
        filled = (
            pc.not_equal(pc.ascii_trim_whitespace(cells), "") for cells in self.cells.values()
        )
        self._kept: Flags = reduce(pc.or_, filled).to_numpy(zero_copy_only=False).copy()
        reading.summary.rows += int(self._kept.sum()) + len(block.left_out)
        for line, reason in block.left_out:
            reading.summary.skip(reason, 1, [line])

    def ids(self, field: str, *, optional: bool = False) -> pa.Array:
        read = self._reading.optional_id if optional else self._reading.id
        if field not in self.cells:
            return self.values(field, read, pa.string())
        cells = self.cells[field]
        unusual = pc.invert(pc.match_substring_regex(cells, _PLAIN_ID))
        rows = pc.indices_nonzero(unusual).to_numpy()
        if not len(rows):
            return cells
        return pc.replace_with_mask(cells, unusual, self._convert(field, rows, read, pa.string()))

    def values(self, field: str, read: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
        """`read` raises ValueError with the reason. A field with no column is all null."""
        if field not in self.cells:
            return pa.nulls(len(self._lines), kind)
        return self._convert(field, np.arange(len(self._lines)), read, kind)

    def usable(self, columns: dict[str, pa.Array]) -> pa.Table:
        return pa.table({"line": self._lines, **columns}).filter(self._kept)

    def _convert(
        self, field: str, rows: Counts, read: Callable[[str], Any], kind: pa.DataType
    ) -> pa.Array:
        """Each distinct text is read once."""
        cells = self.cells[field].take(rows).dictionary_encode()
        codes = cells.indices.to_numpy()
        values = []
        faults: dict[str, list[int]] = {}
        for code, cell in enumerate(cells.dictionary.to_pylist()):
            try:
                values.append(read(cell))
            except ValueError as error:
                values.append(None)
                faults.setdefault(f"{field} {error}", []).append(code)
            except Ambiguous as doubt:
                line = self._lines[rows[np.argmax(codes == code)]]
                place = f"Line {line} of {self._reading.table.name}"
                raise BadInput(f"{place}: the {field} {cell.strip()!r} {doubt}") from None
        for reason, bad_codes in faults.items():
            self._set_aside(field, rows[np.isin(codes, bad_codes)], reason)
        return pa.array(values, kind).take(cells.indices)

    def _set_aside(self, field: str, rows: Counts, reason: str) -> None:
        if len(rows := rows[self._kept[rows]]):
            self._kept[rows] = False
            lines = self._lines[rows[:EXAMPLES]].tolist()
            self._reading.summary.skip(reason, len(rows), lines, self.cells[field][rows[0]].as_py())
