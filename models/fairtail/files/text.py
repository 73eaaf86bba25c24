"""CSV and JSON. DuckDB reads a copy of the text, in UTF-8 and without the lines above the data."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import IO

import charset_normalizer
import duckdb

from fairtail.data.fields import MAX_ID_LENGTH
from fairtail.errors import BadInput
from fairtail.files.scratch import Scratch, literal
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
from fairtail.files.typed import json_table

_SEPARATORS = {
    "::": "::",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
"""Where several fit equally the first wins, since the later ones also turn up inside cells."""

_SAMPLE = 2**16
_LONGEST_LINE = 2**21
_MOST_FAULTS = 500_000
_OTHER_ALPHABET = re.compile(rb"[\x80-\xff]{4}")  # Western words have no such run of accents.
_XML = re.compile(r"\s*<([?!]|[\w:.-]+(\s[^<>]*)?>\s*<)")
# Either may stand below a comment.
_JSON_DOCUMENT = re.compile(r'((?:[^{\[\n]*\n){0,2})(?=\[\s*(\{\s*"|\]\s*$)|\{\s*\n\s*")')
_JSON_LINES = re.compile(r'(.*\n){0,2}\s*\{\s*"')
_SPACE_BY_A_QUOTE = re.compile(r'"(?:\s|(?<=\s"))')


def text_table(
    name: str, stream: IO[bytes], encoding: str | None, is_name: IsName, scratch: Scratch
) -> Table:
    """Raises UnicodeError where the bytes are not in the encoding."""
    encoding = _codec(encoding or _encoding_of(stream))
    stream.seek(0)
    text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    head = text.read(_SAMPLE)
    if "\0" in head[:2] or head.count("\0") > len(head) / 4:
        raise BadInput(f"{name} is not text. If it is UTF-16, pass --encoding utf-16-le.")
    if _XML.match(head):
        raise BadInput(f"{name} is XML or HTML, which is not a table. Export it as CSV or JSON.")
    if start := _JSON_DOCUMENT.match(head):
        rest = iter(partial(text.read, _LONGEST_LINE), "")
        return _json_document(name, encoding, head[start.end(1) :], rest, scratch)
    if _JSON_LINES.match(head):
        return _json_lines(name, encoding, _pieces(name, head, text), scratch)
    return _csv_table(name, encoding, _pieces(name, head, text), is_name, scratch)


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise BadInput(f"--encoding {encoding} is unknown. Try utf-8 or cp1252.") from None
    return codecs.lookup(encoding).name


def _encoding_of(stream: IO[bytes]) -> str:
    """From the first stretch that is not plain ASCII, which may lie anywhere in the file."""
    while (sample := stream.read(_SAMPLE)) and sample.isascii():
        pass
    sample += stream.read(_SAMPLE)
    ends = (at for at in range(_SAMPLE, len(sample), 4) if sample[at : at + 4].isascii())
    sample = sample[: next(ends, None)]  # Not inside a character.
    # Left a free choice, the library takes Latin-1 for Central European or Chinese.
    usual = ["utf_8", "utf_16", "utf_32"] + ["cp1252"] * (not _OTHER_ALPHABET.search(sample))
    matches = charset_normalizer.from_bytes(sample, cp_isolation=usual, threshold=100)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return min(fitting, key=usual.index, default="utf_8")


def _pieces(name: str, piece: str, text: IO[str]) -> Iterator[str]:
    """Each ends where a line does. There is at least one."""
    while len(rest := text.readline(_LONGEST_LINE)) < _LONGEST_LINE:
        yield piece + rest
        if not (piece := text.read(_LONGEST_LINE)):
            return
    raise BadInput(f"{name} has a line of over 2 MB: it is no table.")


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json_lines(name: str, encoding: str, pieces: Iterable[str], scratch: Scratch) -> Table:
    path = _json_copy(pieces, scratch)
    with path.open("rb") as copied:
        lines = Lines(starts=(number for number, line in enumerate(copied, 1) if line.strip()))
    reader = f"read_ndjson_objects({literal(path)}, ignore_errors = true)"
    return json_table(name, f"{encoding} JSON Lines", reader, lines, scratch)


def _json_document(
    name: str, encoding: str, head: str, rest: Iterable[str], scratch: Scratch
) -> Table:
    """A list of objects, or objects that each take several lines."""
    path = _json_copy(chain([head], rest), scratch)
    layout = "array" if head.startswith("[") else "unstructured"  # "auto" reads a list whole.
    reader = f"read_json_objects({literal(path)}, format = '{layout}')"
    form = f"{encoding} JSON, in which each record counts as a line"
    try:
        return json_table(name, form, reader, Lines(), scratch)
    except duckdb.InvalidInputException as error:
        place = re.search(r"record/value \d+: [^.]*|exceeded", str(error))
        detail = (
            "a record of over 16 MB" if place and place[0] == "exceeded" else place and place[0]
        )
        raise BadInput(
            f"{name} cannot be read as JSON ({detail or 'malformed'}). Mend it."
        ) from None


def _json_copy(pieces: Iterable[str], scratch: Scratch) -> Path:
    path = scratch.folder / "rows.json"
    with path.open("w", encoding="utf-8", newline="") as copy:
        copy.writelines(map(_with_line_feeds, pieces))
    return path


def _csv_table(
    name: str, encoding: str, pieces: Iterator[str], is_name: IsName, scratch: Scratch
) -> Table:
    top = io.StringIO(next(pieces), newline="").readlines()
    separator = _find_separator(top)
    ends, head = zip((0, []), *_first_rows(top, separator), strict=True)
    if all(map(is_blank, head)):
        raise BadInput(f"{name} is empty.")
    header, start, sample = find_layout(head[1:], is_name)
    copy = _CsvCopy(name, scratch, separator, len(header or sample[0]), ends[start] + 1)
    copy.write(chain(["".join(top[ends[start] :])], pieces), windows=top[0].endswith("\r\n"))
    form = f"{encoding} text, separated by {_SEPARATORS[separator]}"
    point = separator in (",", "::")
    return Table(name, form, header, sample, copy.load, point, quoted=copy.quoted)


def _find_separator(lines: Sequence[str]) -> str:
    """The one that gives the most rows of one width.

    >>> _find_separator(["Sales, March", "item;price", "mug;2,5"])
    ';'
    """
    if (told := re.match(r'"?sep=(.)"?[\r\n]', "".join(lines[:1]))) and told[1] in _SEPARATORS:
        return told[1]

    def fit(separator: str) -> float:
        widths = Counter(len(row) for _, row in _first_rows(lines, separator) if any(row))
        rows = widths.total()
        del widths[1]
        share = max(widths.values(), default=0) / max(rows, 1)
        return share * 0.1 if separator == " " else share  # Titles and dates hold spaces.

    best = max(_SEPARATORS, key=fit)
    return best if fit(best) >= 0.1 else ","


def _first_rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its last line. DuckDB's sniffer is misled by titles."""
    if separator == "::":
        yield from enumerate((line.rstrip("\r\n").split("::") for line in lines[:SAMPLE_ROWS]), 1)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # A very long cell ends the sample.
        for row in islice(reader, SAMPLE_ROWS):
            yield reader.line_num, row


class _CsvCopy:
    """A file's rows of data, which start on its line `first`."""

    def __init__(self, name: str, scratch: Scratch, separator: str, width: int, first: int) -> None:
        self._name, self._scratch, self._separator = name, scratch, separator
        self._width, self._first = width, first
        self._path = scratch.folder / "rows.csv"
        self._line_count = self._faults = 0
        self._quoted_cell = re.compile(rf'("(?<![^{separator}\r\n ]")(?:[^"]+|"")*+")')
        self._has_quoted_cells = False
        self.quoted: set[str] = set()

    def write(self, pieces: Iterable[str], *, windows: bool) -> None:
        with self._path.open("w", encoding="utf-8", newline="") as copy:
            for piece in filter(None, pieces):
                piece = self._tidy(_with_line_feeds(piece) if windows else piece)
                if '"' in piece:
                    self._note_quotes(piece)
                self._line_count += piece.count("\n") + (not piece.endswith("\n"))
                self._count_faults(piece)
                copy.write(piece)

    def _tidy(self, piece: str) -> str:
        """DuckDB takes one kind of line end, and at most one space before a quote or as a
        separator. What is in quotes stays as it is, since it may be an exported id.
        """
        spaced = self._separator == " "
        if not (spaced or "\r" in piece or '  "' in piece):
            return piece
        parts = self._quoted_cell.split(piece.lstrip(" "))
        padding = re.compile(r"(?<=[ \n]) +" if spaced else r"(?<! ) {2,}+\Z")
        parts[::2] = (padding.sub("", _with_line_feeds(part)) for part in parts[::2])
        return "".join(parts)

    def _note_quotes(self, piece: str) -> None:
        """DuckDB does not say which cells were in quotes."""
        if self._separator in "\t|":  # Often written with no quoting, so that a quote is text.
            whole = rf'(?<![^{self._separator}\n ])"(?:[^"]+|"")*+" *(?![^{self._separator}\n])'
            self._has_quoted_cells |= bool(re.search(whole, piece))
        else:
            self._has_quoted_cells = self._separator != "::"
        if _SPACE_BY_A_QUOTE.search(piece):
            cells = (cell[1:-1].replace('""', '"') for cell in {*self._quoted_cell.findall(piece)})
            self.quoted |= {c for c in cells if c != c.strip() and len(c) <= MAX_ID_LENGTH}

    def _count_faults(self, piece: str) -> None:
        """DuckDB holds about 1 KB for each missing cell and each row that is too long."""
        separator, gaps = self._separator, self._width - 1
        if self._has_quoted_cells and piece.count(separator) != gaps * piece.count("\n"):
            piece = self._quoted_cell.sub("x", piece)
        if piece.count(separator) == gaps * piece.count("\n"):
            return
        for line, times in Counter(filter(None, piece.split("\n"))).items():
            too_long = line.rstrip(separator).count(separator) > gaps
            self._faults += times * max(gaps - line.count(separator), too_long)
        if self._faults > _MOST_FAULTS:
            raise BadInput(
                f"Too many rows of {self._name} do not have {self._width} cells, as its first rows "
                "do. If it holds several tables, save each as a file of its own."
            )

    def load(self, columns: Sequence[int], summary: Summary) -> Lines:
        texts = ((column, f"c{column}") for column in columns)
        try:
            self._scratch.run(cells_query(self._reader(), texts))
        except duckdb.InvalidInputException:
            raise BadInput(f"{self._name} has quotes that do not pair up. Mend them.") from None
        if (rows := self._scratch.one("SELECT count(*) FROM cells")) == self._line_count:
            return Lines(self._first)
        return Lines(self._first, self._starts(rows, summary))

    def _reader(self) -> str:
        columns = ", ".join(f"c{column}: 'TEXT'" for column in range(self._width))
        quote = literal('"' if self._has_quoted_cells else "")
        return f"""read_csv({literal(self._path)}, auto_detect = false, columns = {{{columns}}},
            delim = {literal(self._separator)}, quote = {quote}, escape = {quote},
            new_line = '\\n', max_line_size = {2 * _LONGEST_LINE}, store_rejects = true,
            rejects_line_size_limit = {2 * _LONGEST_LINE})"""

    def _starts(self, rows: int, summary: Summary) -> Iterator[int]:
        """The line of each row taken. DuckDB counts records, in which a cell may hold lines."""
        query = f"""SELECT length(text) - length(replace(text, chr(10), ''))
            FROM (SELECT concat(*COLUMNS(*)) AS text FROM {self._reader()})"""
        breaks = self._scratch.rows(query) if self._has_quoted_cells else repeat((0,), rows)
        self._scratch.run("""
            CREATE TABLE rejects AS
            SELECT line, bool_and(error_type::TEXT LIKE '%COLUMNS'), trim(min(csv_line), chr(10))
            FROM reject_errors GROUP BY line""")
        rejects = self._scratch.rows("FROM rejects ORDER BY line")
        rejected, miscounted, text = next(rejects, (0, True, ""))
        with self._path.open("rb") as copied:
            lines = enumerate(copied, self._first)
            for record, (number, line) in enumerate(lines, 1):
                if record == rejected:
                    self._report(summary, number, text, miscounted)
                    more = text.count("\n")
                    rejected, miscounted, text = next(rejects, (0, True, ""))
                elif line != b"\n" or self._width == 1:
                    if (more := next(breaks, (None,))[0]) is None:
                        raise self._open_quote(number)
                    yield number
                else:
                    continue
                for _ in range(more):
                    next(lines, None)

    def _report(self, summary: Summary, line: int, text: str, miscounted: bool) -> None:
        if not miscounted and "\n" in text:
            raise self._open_quote(line)
        if text.strip(f'{self._separator} \t"'):
            summary.rows += 1
            reason = f"does not have {self._width} cells" if miscounted else "has a stray quote"
            summary.skip(reason, 1, [line])

    def _open_quote(self, line: int) -> BadInput:
        return BadInput(
            f"Line {line} of {self._name} has a quote that is never closed, so the rows below it "
            "cannot be told apart. Close the quote, or remove it."
        )
