"""Ids and numbers as people write them, and text kept safe from spreadsheets."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from fairtail.data.fields import clean_id, clean_number
from fairtail.errors import BadInput

TOTAL = r"(?i:(grand |sub)?totals?|sum|summe|gesamt):?"
MISSING = frozenset(
    ["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "(not set)"]
)
"""In lower case. These mean "no value" in a column of numbers or times."""

PLACEHOLDERS = frozenset(
    [
        *("NULL", "Null", "null", "\\N", "None", "NaN", "nan", "<NA>", "N/A", "n/a", "#N/A"),
        *("undefined", "(not set)", "(none)", "(null)", '=""'),
    ]
)
"""What programs write where they have no id or text. `NA`, `0` and `Nan` could be real."""

_CURRENCY = r"(?:[A-Z]{0,2}[$£¥€₹₽₩₺₪]|[A-Z]{3}|kr\.?|zł|Kč)"
_CURRENCIES = re.compile(rf"^([-+(]?) ?{_CURRENCY} ?| ?{_CURRENCY}(?=\)?$)")
_PATTERNS = {
    mark: re.compile(
        rf"([-+]?)(\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_DOUBT = (
    "could have a decimal mark or a mark between thousands, and the other numbers do not settle "
    "it. Pass --decimal . or --decimal ,"
)

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))[.,]0")
"""As a spreadsheet or pandas writes an id in a column that has gaps."""
_ROUNDED_NUMBER = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
"""What is left of a long id that was treated as a number."""
_FORMULA = r"(?: *[-=+@＝＋－＠]|[\t\r\n]).*"
_WRAPPED = re.compile(r'="([^"]*)"')
"""How an export makes a spreadsheet keep a number's leading zeros."""
_PLACEHOLDER = "|".join(map(re.escape, sorted(PLACEHOLDERS)))
_FRAGILE = re.compile(
    rf"(?s)^'*(?:{_FORMULA}|{_WHOLE_NUMBER.pattern}|{_ROUNDED_NUMBER.pattern}|{TOTAL}"
    rf"| *(?:{_PLACEHOLDER}) *)$"
)


def escape(cells: pa.StringArray) -> pa.StringArray:
    """An apostrophe goes before what a spreadsheet would run as a formula, or our reader would
    tidy. So it does before a cell that looks escaped already; other apostrophes are just text.
    """
    fragile = pc.match_substring_regex(cells, _FRAGILE.pattern)
    return pc.if_else(fragile, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def read_text(cell: str) -> str:
    """
    >>> [read_text(cell) for cell in ("'=1+1", "'Til", '="007"', " (not set)", "'NULL")]
    ['=1+1', "'Til", '007', '', 'NULL']
    """
    cell = cell.strip()
    return "" if cell in PLACEHOLDERS else _unwrapped(cell)


def read_id(cell: str) -> str:
    """
    >>> read_id("17850.0"), read_id("007"), read_id("'1.0")
    ('17850', '007', '1.0')
    """
    if (kept := _unwrapped(cell)) != cell:
        return clean_id(kept)
    cell = cell.rstrip("\0")  # Left by fixed-width exports.
    if cell.strip() in PLACEHOLDERS:
        raise ValueError("is empty")
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise ValueError("is a long number that was rounded; save that column as text")
    return clean_id(whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else cell)


def _unwrapped(cell: str) -> str:
    if cell.startswith("'") and _FRAGILE.fullmatch(cell):
        return cell[1:]
    return wrapped[1] if (wrapped := _WRAPPED.fullmatch(cell)) else cell


class Ambiguous(Exception):
    """Nothing in the file says how to read a cell. The message names the flag that does."""


class Convention[T]:
    """Reads a doubtful cell in the one way that fits all the others, and never guesses."""

    def __init__(
        self,
        readings: Callable[[str], Mapping[str, T]],
        all_cells: Callable[[], Iterable[str]],
        doubt: str,
    ) -> None:
        """`readings` gives a cell's value under each convention that can read it."""
        self._readings = readings
        self._all_cells = all_cells
        self._doubt = doubt

    def read(self, cell: str, presumed: str | None = None) -> T | None:
        """None if no convention can. `presumed` decides only where no other cell does."""
        readings = self._readings(cell)
        values = set(readings.values())
        if len(values) > 1:
            fitting = self._fitting & readings.keys()
            values = {readings[name] for name in ([presumed] if presumed in fitting else fitting)}
            if len(values) != 1:
                raise Ambiguous(self._doubt)
        return values.pop() if values else None

    @cached_property
    def _fitting(self) -> set[str]:
        """This takes a pass over the file, which only a doubtful cell calls for."""
        possible = {frozenset(self._readings(cell)) for cell in self._all_cells()}
        return set.intersection(*(set(names) for names in possible if names))


def number_reader(
    decimal: str | None, all_cells: Callable[[], Iterable[str]], point_is_usual: bool
) -> Callable[[str], float | None]:
    if decimal not in (None, *_PATTERNS):
        raise BadInput("--decimal takes a point or a comma.")
    convention = Convention(_readings, all_cells, _DOUBT)

    def read(cell: str) -> float | None:
        if cell.strip().lower() in MISSING:
            return None
        if decimal:
            number = _readings(cell).get(decimal)
        else:
            number = convention.read(cell, "." if point_is_usual and "," not in cell else None)
        return clean_number(number)

    return read


def _readings(cell: str) -> dict[str, float]:
    """By decimal mark.

    >>> _readings("1,250"), _readings("(€ 1 234,5)")
    ({'.': 1250.0, ',': 1.25}, {',': -1234.5})
    """
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    text = _CURRENCIES.sub(r"\1", text, count=1)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if (match := pattern.fullmatch(text)) and (match[2] or match[3]):
            sign, whole, fraction, exponent = match.groups("")
            digits = "".join(filter(str.isdigit, whole))
            readings[mark] = float(f"{sign}{digits}.{fraction}{exponent}")
    return readings
