"""Turning a table's text into values, setting aside the rows where that fails."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtail.arrays import Counts, Flags
from fairtail.data.fields import MAX_ID_LENGTH, clean_id
from fairtail.errors import BadInput
from fairtail.files.cells import PLACEHOLDERS, TOTAL, Ambiguous, read_id, read_text
from fairtail.files.scratch import Scratch, literal, reading_file
from fairtail.files.summary import EXAMPLES, Summary
from fairtail.files.table import Table, is_numeric

Progress = Callable[[float], None]
"""Told the share of the work that is done."""

JOINT = "\x1f"
"""Between the cells of a field that is read from several columns at once."""

NOT_DATA = REPEATED_HEADER, TOTALS = "repeats the header", "is a row of totals"
"""Reasons for skipping a row by which nothing is lost."""

_PLAIN_ID = rf"^[0-9A-Za-z]([ -*\-/-~]{{0,{MAX_ID_LENGTH - 2}}}[0-9A-Za-z])?$"
"""Needs no tidying, and so no visit from Python."""
_BLOCK_ROWS = 122_880  # One of DuckDB's row groups.


class Source(NamedTuple):
    """Where a field's text comes from."""

    text: str  # In SQL, over the scratch table `cells`.
    columns: Sequence[int]
    conjunction: str = " or "  # Between their names, in the summary.


class Reading:
    """A table with some columns loaded, the sources of its fields, and the account of its rows."""

    def __init__(self, table: Table, columns: Iterable[int], scratch: Scratch) -> None:
        self.table, self.scratch = table, scratch
        form = table.form if table.header is not None else f"{table.form}, no header"
        self.summary = Summary(table.name, form)
        self.sources: Mapping[str, Source] = {}
        loaded = sorted({0, *columns})
        with reading_file(table.name):
            self._lines = table.load(loaded, self.summary)
        if not table.typed:
            self._drop_headers_and_totals(loaded)

    def use(self, sources: Mapping[str, Source]) -> None:
        self.sources, label = sources, self.table.label
        self.summary.columns = {
            field: source.conjunction.join(map(label, source.columns))
            for field, source in sources.items()
            if source.columns
        }
        used = {column for source in sources.values() for column in source.columns}
        self.summary.unused = [label(at) for at in range(self.table.width) if at not in used]

    def again(self, sources: Mapping[str, Source]) -> Reading:
        """The same cells, read from other sources and with an account of their own."""
        other = copy(self)
        other.summary = Summary(self.summary.name, self.summary.form)
        other.use(sources)
        return other

    def _drop_headers_and_totals(self, loaded: Sequence[int]) -> None:
        """The further headers of files joined together, and a closing row of totals."""
        if header := self.table.header:
            names = (f"trim(c{at}) = {literal(header[at].strip())}" for at in loaded)
            self._lines.drop(self.scratch, " AND ".join(names), self.summary, REPEATED_HEADER)
        listed = ", ".join(f"c{at}" for at in loaded)
        for row, *cells in self.scratch.run(f"""
            SELECT row, {listed} FROM cells WHERE row > (SELECT max(row) - 10000 FROM cells)
            AND trim(concat({listed})) <> '' ORDER BY row DESC LIMIT 1"""):
            label, *sums = [cell.strip() for cell in cells if cell.strip()] or [""]
            if re.fullmatch(TOTAL, label) and all(map(is_numeric, sums)):
                self._lines.drop(self.scratch, f"row = {row}", self.summary, TOTALS)

    def sieves(self, progress: Progress | None) -> Iterator[Sieve]:
        listed = ", ".join(
            f"{source.text} AS f{at}" for at, source in enumerate(self.sources.values())
        )
        last = self.scratch.one("SELECT coalesce(max(row), 0) FROM cells")
        for start in range(0, last, _BLOCK_ROWS):
            block = self.scratch.table(f"""SELECT row, {listed} FROM cells
                WHERE row > {start} AND row <= {start + _BLOCK_ROWS}""")
            rows, *cells = (column.combine_chunks() for column in block.columns)
            yield Sieve(
                self, self._lines.of(rows.to_numpy()), dict(zip(self.sources, cells, strict=True))
            )
            if progress:
                progress(min(1, (start + _BLOCK_ROWS) / last))
        self.summary.require_mostly_usable()

    def all_cells(self, *fields: str) -> Iterator[str]:
        """The distinct texts of each of these fields."""
        for field in self.sources.keys() & fields:
            query = f"SELECT DISTINCT {self.sources[field].text} FROM cells"
            yield from (cell for (cell,) in self.scratch.rows(query))

    def text(self, cell: str) -> str:
        return cell if self.table.exact else read_text(cell)

    def id(self, cell: str) -> str:
        if self.table.exact:
            return clean_id(cell)
        return read_id(cell if self.table.typed or cell in self.table.quoted else cell.strip())

    def optional_id(self, cell: str) -> str | None:
        return self.id(cell) if self.text(cell).strip() else None


class Sieve:
    """One block. Converting a field sets aside the rows, or the cells, where it is unusable."""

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
        unusual = pc.or_(unusual, pc.is_in(cells, pa.array(PLACEHOLDERS)))
        rows = pc.indices_nonzero(unusual).to_numpy()
        if not len(rows):
            return cells
        return pc.replace_with_mask(cells, unusual, self._convert(field, rows, read, pa.string()))

    def values(
        self, field: str, read: Callable[[str], Any], kind: pa.DataType, *, vital: bool = True
    ) -> pa.Array:
        """`read` raises ValueError with the reason. That costs the row if the field is `vital`,
        and else only the cell. A field with no column is all null.
        """
        if field not in self.cells:
            return pa.nulls(len(self._lines), kind)
        return self._convert(field, np.arange(len(self._lines)), read, kind, vital)

    def usable(self, columns: dict[str, pa.Array]) -> pa.Table:
        return pa.table({"line": self._lines, **columns}).filter(self._kept)

    def _convert(
        self,
        field: str,
        rows: Counts,
        read: Callable[[str], Any],
        kind: pa.DataType,
        vital: bool = True,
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
            self._set_aside(field, rows[np.isin(codes, bad_codes)], reason, vital)
        return pa.array(values, kind).take(cells.indices)

    def _set_aside(self, field: str, rows: Counts, reason: str, vital: bool) -> None:
        if len(rows := rows[self._kept[rows]]):
            self._kept[rows] = not vital
            lines, example = self._lines[rows[:EXAMPLES]].tolist(), self.cells[field][rows[0]]
            self._reading.summary.skip(reason, len(rows), lines, example.as_py(), whole=vital)
