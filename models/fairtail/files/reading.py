"""Turning a table's text into values, setting aside the rows where that fails."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtail.arrays import Counts, Flags
from fairtail.data.fields import MAX_ID_LENGTH, clean_id
from fairtail.errors import BadInput
from fairtail.files.cells import TOTAL, Ambiguous, read_id, unescape
from fairtail.files.columns import Columns
from fairtail.files.scratch import Scratch, literal
from fairtail.files.summary import EXAMPLES, Summary
from fairtail.files.table import Table, is_numeric

Progress = Callable[[float], None]
"""Told the share of the work that is done."""

NOT_DATA = REPEATED_HEADER, TOTALS = "repeats the header", "is a row of totals"
"""Reasons for skipping a row by which nothing is lost."""

_PLAIN_ID = rf"^[0-9A-Za-z]([ -*\-/-~]{{0,{MAX_ID_LENGTH - 2}}}[0-9A-Za-z])?$"
"""Needs no tidying, and so no visit from Python."""
_BLOCK_ROWS = 122_880  # One of DuckDB's row groups.


class Reading:
    """A table, the columns chosen in it, and the account of its rows."""

    def __init__(self, table: Table, columns: Columns, scratch: Scratch) -> None:
        self.table, self.columns, self.scratch = table, columns, scratch
        used = {field: table.label(column) for field, column in columns.items()}
        others = [column for column in range(table.width) if column not in columns.values()]
        form = table.form if table.header is not None else f"{table.form}, no header"
        self.summary = Summary(table.name, form, used, [table.label(column) for column in others])
        loaded = sorted({0, *columns.values()})
        self._lines = table.load(loaded, self.summary)
        if not table.typed:
            self._drop_headers_and_totals(loaded)

    def _drop_headers_and_totals(self, loaded: Sequence[int]) -> None:
        """The further headers of files joined together, and a closing row of totals."""
        if header := self.table.header:
            names = (f"trim(c{at}) = {literal(header[at].strip())}" for at in loaded)
            self._lines.drop(self.scratch, " AND ".join(names), self.summary, REPEATED_HEADER)
        listed = ", ".join(f"c{at}" for at in loaded)
        for row, *cells in self.scratch.run(f"""
            SELECT row, {listed} FROM cells WHERE row > (SELECT max(row) - {_BLOCK_ROWS} FROM cells)
            AND trim(concat({listed})) <> '' ORDER BY row DESC LIMIT 1"""):
            label, *sums = [cell.strip() for cell in cells if cell.strip()] or [""]
            if re.fullmatch(TOTAL, label) and all(map(is_numeric, sums)):
                self._lines.drop(self.scratch, f"row = {row}", self.summary, TOTALS)

    def sieves(self, progress: Progress | None) -> Iterator["Sieve"]:
        listed = ", ".join(f"c{column}" for column in self.columns.values())
        last = self.scratch.one("SELECT coalesce(max(row), 0) FROM cells")
        for start in range(0, last, _BLOCK_ROWS):
            block = self.scratch.table(f"""SELECT row, {listed} FROM cells
                WHERE row > {start} AND row <= {start + _BLOCK_ROWS}""")
            rows, *cells = (column.combine_chunks() for column in block.columns)
            yield Sieve(
                self, self._lines.of(rows.to_numpy()), dict(zip(self.columns, cells, strict=True))
            )
            if progress:
                progress(min(1, (start + _BLOCK_ROWS) / last))
        self.scratch.run("DROP TABLE cells")
        self.summary.require_mostly_usable()

    def all_cells(self, *fields: str) -> Iterator[str]:
        """The distinct texts in each of these fields' columns."""
        for field in self.columns.keys() & fields:
            for (cell,) in self.scratch.rows(f"SELECT DISTINCT c{self.columns[field]} FROM cells"):
                yield cell

    def text(self, cell: str) -> str:
        return cell if self.table.exact else unescape(cell.strip())

    def id(self, cell: str) -> str:
        if self.table.exact:
            return clean_id(cell)
        return read_id(cell if self.table.typed or cell in self.table.quoted else cell.strip())

    def optional_id(self, cell: str) -> str | None:
        return self.id(cell) if cell.strip() else None


class Sieve:
    """One block. Converting a field sets aside the rows where it is unusable."""

    def __init__(self, reading: Reading, lines: Counts, cells: dict[str, pa.Array]) -> None:
        self._reading = reading
        self._lines = lines
        self.cells = cells
        filled = (
            pc.not_equal(pc.ascii_trim_whitespace(cells), "") for cells in self.cells.values()
        )
        self._kept: Flags = reduce(pc.or_, filled).to_numpy(zero_copy_only=False).copy()
        reading.summary.rows += int(self._kept.sum())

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
