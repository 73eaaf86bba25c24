"""Finding the table in a spreadsheet or a text file, between its title rows and its totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from fairtail.files.table import Block

IsName = Callable[[str], bool]
"""Whether a cell is the name of a column that we are looking for."""

TOTAL = r"(?i:(grand |sub)?totals?|sum|summe|gesamt):?"
NOT_DATA = _HEADER, _TOTALS = "repeats the header", "is a row of totals"
"""Reasons for skipping a row by which nothing is lost."""
_NUMBER = re.compile(r"\W*\d[\d\W]*")
_DIGIT = re.compile(r"\d")


class Layout(NamedTuple):
    header: Sequence[str] | None
    start: int  # The index of the first row of data.
    sample: list[Sequence[str]]


def is_numeric(cell: str) -> bool:
    """Digits and punctuation: a number, a price or a date."""
    return bool(_NUMBER.fullmatch(cell))


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def find_layout(head: Sequence[Sequence[str]], is_name: IsName) -> Layout:
    """`head` holds the first rows, and at least one that is not blank."""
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
    sample = [row for row in head[top + 1 :] if len(row) == len(head[top]) and not is_blank(row)]
    return Layout(head[top], top + 1, sample)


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


def only_data(blocks: Iterator[Block], header: Sequence[str] | None) -> Iterator[Block]:
    """Without a closing row of totals, and without the further headers of files joined together."""
    block = next(blocks, None)
    while block is not None:
        following = next(blocks, None)
        if header:
            block = _without(block, _rows_equal_to(block, header), _HEADER)
        if following is None:
            block = _without(block, _closing_totals(block), _TOTALS)
        yield block
        block = following


def _row(block: Block, at: int) -> list[str]:
    return [cells[at].as_py() for cells in block.cells.values()]


def _rows_equal_to(block: Block, row: Sequence[str]) -> list[int]:
    alike = pc.indices_nonzero(pc.equal(block.cells[0], row[0].strip())).to_pylist()
    return [at for at in alike if _row(block, at) == [cell.strip() for cell in row]]


def _closing_totals(block: Block) -> list[int]:
    for at in reversed(range(len(block.lines))):
        if cells := [cell.strip() for cell in _row(block, at) if cell.strip()]:
            is_total = re.fullmatch(TOTAL, cells[0]) and all(map(is_numeric, cells[1:]))
            return [at] if is_total else []
    return []


def _without(block: Block, rows: list[int], reason: str) -> Block:
    if not rows:
        return block
    keep = np.delete(np.arange(len(block.lines)), rows)
    return block._replace(
        lines=block.lines[keep],
        cells={column: cells.take(keep) for column, cells in block.cells.items()},
        left_out=[*block.left_out, *((int(block.lines[at]), reason) for at in rows)],
    )
