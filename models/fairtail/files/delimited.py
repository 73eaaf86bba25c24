"""CSV, with any usual separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fairtail.errors import BadInput
from fairtail.files import grid
from fairtail.files.table import SAMPLE_ROWS, Block, Table
from fairtail.files.text import TextFile, split_lines

_SEPARATORS = {
    "::": "::",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
"""Where several fit equally the first wins, since the later ones also turn up inside cells."""

_UNIT_SEPARATOR = "\x1f"
_SPACE_BY_A_QUOTE = re.compile(r'"(?:\s|(?<=\s"))')
_MOST_LINES_IN_A_ROW = 1000


@dataclass(frozen=True)
class _Dialect:
    separator: str

    @property
    def delimiter(self) -> str:
        """The parsers take one character."""
        return _UNIT_SEPARATOR if self.separator == "::" else self.separator

    @property
    def quoted(self) -> bool:
        return self.separator != "::"

    def prepare(self, text: str) -> str:
        return text.replace(self.separator, self.delimiter)

    def records(self, lines: Sequence[str]) -> Iterator[tuple[int, list[str] | None]]:
        """Each record with the index of its first line. None for a line with an unclosed quote,
        which would otherwise swallow the rows below it.
        """
        start = 0
        while start < len(lines):
            resumed = start
            reader = self._reader(map(lines.__getitem__, range(start, len(lines))), strict=True)
            try:
                for cells in reader:
                    yield start, cells
                    start = resumed + reader.line_num
            except csv.Error:
                line = lines[start]
                sound = line.count('"') % 2 == 0 and len(line) < csv.field_size_limit()
                yield start, next(self._reader(iter([line]), strict=False)) if sound else None
                start += 1

    def _reader(self, lines: Iterator[str], *, strict: bool) -> Any:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def trimmed(self, block: Block, text: str) -> Block:
        """Space around a cell is padding, unless it is inside the quotes."""
        padded = []
        if self.quoted and '"' in text and _SPACE_BY_A_QUOTE.search(text):
            in_quotes = re.findall(rf'"(?<![^{self.delimiter}\r\n ]")((?:[^"]+|"")*+)"', text)
            padded = [cell.replace('""', '"') for cell in set(in_quotes) if cell != cell.strip()]
        cells = {at: pc.utf8_trim_whitespace(column) for at, column in block.cells.items()}
        if padded:
            kept = pa.array(padded)
            for at, column in block.cells.items():
                cells[at] = pc.if_else(pc.is_in(column, kept), column, cells[at])
        return block._replace(cells=cells)

    def head(self, text: str) -> list[tuple[int, list[str]]]:
        records = islice(self.records(split_lines(self.prepare(text))), SAMPLE_ROWS)
        return [(start, cells or []) for start, cells in records]


def delimited_table(file: TextFile, is_name: grid.IsName) -> Table:
    text = file.head()
    if "\0" in text[:2] or text.count("\0") > len(text) / 4:
        raise BadInput(f"{file.path.name} is not text. If it is UTF-16, pass --encoding utf-16-le.")
    dialect = _find_dialect(text)
    starts, head = zip(*dialect.head(text), (len(split_lines(text)), []), strict=True)
    if all(map(grid.is_blank, head)):
        raise BadInput(f"{file.path.name} is empty.")
    header, start, sample = grid.find_layout(head, is_name)
    width = len(header or sample[0])

    def blocks(_: Sequence[int]) -> Iterator[Block]:
        return grid.only_data(_blocks(file, dialect, starts[start], width), header)

    form = f"{file.encoding} text, separated by {_SEPARATORS[dialect.separator]}"
    return Table(file.path.name, header, sample, blocks, form, dialect.separator in (",", "::"))


def _find_dialect(text: str) -> _Dialect:
    """The one that gives the most rows of one width."""
    if (told := re.match(r'"?sep=(.)"?[\r\n]', text)) and told[1] in _SEPARATORS:
        return _Dialect(told[1])

    def fit(separator: str) -> float:
        widths = Counter(len(row) for _, row in _Dialect(separator).head(text) if any(row))
        rows = widths.total()
        del widths[1]
        share = max(widths.values(), default=0) / max(rows, 1)
        return share * 0.1 if separator == " " else share  # Titles and dates hold spaces.

    best = max(_SEPARATORS, key=fit)
    return _Dialect(best if fit(best) >= 0.1 else ",")


def _blocks(file: TextFile, dialect: _Dialect, skip: int, width: int) -> Iterator[Block]:
    line = skip + 1
    waiting: list[str] = []  # Lines that open a quote, which the next piece may close.
    for piece, done in file.pieces():
        text = "".join(waiting) + dialect.prepare(piece)
        if skip:
            text, skip = "".join(split_lines(text)[skip:]), 0
        if regular := _parse_regular(text, dialect, width):
            end, waiting = len(regular[0]), []
            block = Block(np.arange(line, line + end), dict(enumerate(regular)), done)
        else:
            lines = split_lines(text)
            records = list(dialect.records(lines))
            near_end = len(lines) - _MOST_LINES_IN_A_ROW
            end = next((at for at, row in records if row is None and at >= near_end), len(lines))
            waiting = lines[end:]
            block = _block_of([record for record in records if record[0] < end], line, width, done)
        yield dialect.trimmed(block, text)
        line += end
    if waiting:
        block = _block_of(list(dialect.records(waiting)), line, width, 1.0)
        yield dialect.trimmed(block, "".join(waiting))


def _parse_regular(text: str, dialect: _Dialect, width: int) -> list[pa.StringArray] | None:
    """Arrow is several times as fast, but only sure where each line is one full row."""
    if dialect.quoted and text.count('"') % 2:
        return None
    names = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char=dialect.quoted and '"'
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != text.count("\n") + (not text.endswith("\n")):
        return None
    columns = [column.combine_chunks() for column in table.columns]
    missed_quotes = (pc.any(pc.match_substring_regex(cells, '^ +"')).as_py() for cells in columns)
    return None if f'{dialect.delimiter} "' in text and any(missed_quotes) else columns


def _block_of(
    records: Sequence[tuple[int, list[str] | None]], line: int, width: int, done: float
) -> Block:
    lines, rows, left_out = [], [], []
    for start, cells in records:
        if cells is None:
            left_out.append((line + start, "has a quote that is never closed"))
        elif len(cells) == width or (len(cells) > width and grid.is_blank(cells[width:])):
            lines.append(line + start)
            rows.append(cells)
        elif not grid.is_blank(cells):
            left_out.append((line + start, f"does not have {width} cells"))
    columns = {at: pa.array([row[at] for row in rows], pa.string()) for at in range(width)}
    return Block(np.array(lines, np.int64), columns, done, left_out)
