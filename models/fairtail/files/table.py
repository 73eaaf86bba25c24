"""What every kind of file becomes: blocks of rows whose cells are text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from fairtail.arrays import Counts

BLOCK_ROWS = 100_000
SAMPLE_ROWS = 200


class Block(NamedTuple):
    lines: Counts  # Where each row starts in the file.
    cells: Mapping[int, pa.StringArray]  # By column, from 0. Never null.
    done: float  # The share of the file read so far.
    left_out: Sequence[tuple[int, str]] = ()  # Lines that are no row of the table, and why.


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str] | None
    sample: Sequence[Sequence[str]]  # Where the header may be missing or wrong: the first rows.
    blocks: Callable[[Sequence[int]], Iterator[Block]]  # Of these columns, from the start.
    form: str  # For the summary, such as "Parquet".
    decimal_point: bool = True  # Whether 1.234 is a fraction, where no other cell tells.
    exact: bool = False  # Our own export, whose cells are to be taken as they are.

    @property
    def width(self) -> int:
        return len(self.header or self.sample[0])

    def label(self, column: int) -> str:
        named = self.header[column].strip() if self.header else ""
        return named or f"column {column + 1}"
