"""What every kind of file becomes: a header, if it has one, and rows whose cells are text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts
from fairtail.files.scratch import Scratch
from fairtail.files.summary import EXAMPLES, Summary

SAMPLE_ROWS = 200

IsName = Callable[[str], bool]
"""Whether a cell is the name of a column that we are looking for."""

_NUMBER = re.compile(r"\W*\d[\d\W]*")
_DIGIT = re.compile(r"\d")


class Lines:
    """The line on which each row starts, stored only where it is not the one after the last."""

    def __init__(self, first: int = 1, starts: Iterable[int] = ()) -> None:
        rows, shifts = [1], [first - 1]
        for row, line in enumerate(starts, 1):
            if line - row != shifts[-1]:
                rows.append(row)
                shifts.append(line - row)
        self._rows, self._shifts = np.array(rows), np.array(shifts)

    def of(self, rows: Counts) -> Counts:
        """
        >>> Lines(2, starts=[2, 3, 6, 7]).of(np.array([1, 3, 4])).tolist()
        [2, 6, 7]
        """
        shifts: Counts = self._shifts[np.searchsorted(self._rows, rows, "right") - 1]
        return rows + shifts

    def drop(self, scratch: Scratch, condition: str, summary: Summary, reason: str) -> None:
        """Take the rows that meet a SQL condition out of `cells`, and report them."""
        chosen = f"FROM cells WHERE {condition}"
        if first := scratch.run(f"SELECT row {chosen} ORDER BY row LIMIT {EXAMPLES}"):
            count = scratch.one(f"DELETE {chosen}")
            summary.rows += count
            summary.skip(reason, count, self.of(np.ravel(first)).tolist())


@dataclass(frozen=True)
class Table:
    name: str
    form: str  # For the summary, such as "Parquet".
    header: Sequence[str] | None
    sample: Sequence[Sequence[str]]  # The first rows of data.
    load: Callable[[Sequence[int], Summary], Lines]
    """Puts these columns in the scratch table `cells`, and tells the summary of broken rows."""
    decimal_point: bool = True  # Whether 1.234 is a fraction, where no other cell tells.
    exact: bool = False  # Our own export, whose cells are to be taken as they are.
    typed: bool = False  # Written by a program: no padding, repeated headers or totals.
    quoted: Set[str] = frozenset()  # Cells whose outer spaces were in quotes, so no padding.
    listed: Set[int] = frozenset()  # Columns from a JSON list, each entry of which is a row.

    @property
    def width(self) -> int:
        return len(self.header or self.sample[0])

    def first_cells(self, column: int) -> list[str]:
        """Those of the sample that are not empty."""
        return [cell for row in self.sample if (cell := row[column].strip())]

    def label(self, column: int) -> str:
        named = self.header[column].strip() if self.header else ""
        return named or f"column {column + 1}"


def cells_query(
    source: str, texts: Iterable[tuple[int, str]], row: str = "row_number() OVER ()"
) -> str:
    """`cells` has `row`, from 1, and `c0`, `c1` and so on, which are never null."""
    listed = ", ".join(f"coalesce({text}, '') AS c{column}" for column, text in texts)
    return f"CREATE TABLE cells AS SELECT {row} AS row, {listed} FROM {source}"


class Layout(NamedTuple):
    header: Sequence[str] | None
    start: int  # The index of the first row of data.
    sample: list[Sequence[str]]


def find_layout(head: Sequence[Sequence[str]], is_name: IsName) -> Layout:
    """The table below a file's titles. `head` holds the first rows, not all of them blank.

    >>> find_layout([["March"], [], ["user", "item"], ["7", "mug"]], {"user", "item"}.__contains__)
    Layout(header=['user', 'item'], start=3, sample=[['7', 'mug']])
    """
    width = Counter(len(row) for row in head if not is_blank(row)).most_common(1)[0][0]
    full = [at for at, row in enumerate(head) if len(row) == width and not is_blank(row)]
    first = next((at for at in full if _filled(head[at]) > 1), full[0])

    names = [sum(map(is_name, row)) for row in head]
    top = names.index(max(names))
    wordy = not any(map(is_numeric, head[top]))
    if names[top] < 2 and not (names[top] and wordy and top <= first):
        below = [head[at] for at in full if at > first]
        if not _reads_as_header(head[first], below):
            return Layout(None, 0, [head[first], *below])
        top = first
    width = len(head[top])
    fitting = [row[:width] for row in head[top + 1 :] if len(row) >= width and not is_blank(row)]
    return Layout(head[top], top + 1, fitting)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _reads_as_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Words above a column of numbers or codes, and no number among them."""
    if not below or any(map(is_numeric, row)):
        return False
    return any(
        name.strip() and not _DIGIT.search(name) and all(map(_DIGIT.search, cells))
        for name, *cells in zip(row, *below, strict=True)
    )


def is_numeric(cell: str) -> bool:
    """Digits and punctuation: a number, a price or a date."""
    return bool(_NUMBER.fullmatch(cell))


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()
