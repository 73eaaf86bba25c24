"""Numbers as people write them: 1234.5, 1,234.50, 1 234,5, € 12, (3)."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from fairtail.data.fields import clean_number
from fairtail.errors import BadInput
from fairtail.files.conventions import Convention

MISSING = frozenset(["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"])
"""In lower case. These mean "no value" in a column of numbers or times, but never among ids."""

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
    """By decimal mark."""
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
