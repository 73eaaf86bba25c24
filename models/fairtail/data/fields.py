"""What each field of an event or an item may hold, however it arrives.

Each `clean_*` function gives the stored form, or raises ValueError with the reason.
"""

import re
import time
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

MAX_ID_LENGTH = 256
MAX_TYPE_LENGTH = 64
MAX_TITLE_LENGTH = 2000
MAX_CATEGORIES = 100
MAX_ATTRIBUTES = 50
MAX_ATTRIBUTE_NAME_LENGTH = 64
MAX_NUMBER = 1e30  # Models compute in float32.
EXACT_FLOATS = 2**53
EARLIEST_TIME = -2_208_988_800_000  # 1900
LATEST_TIME = 7_258_118_400_000  # 2200
MAX_SECONDS = 10**11  # As seconds this is the year 5138, and as milliseconds 1973.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_CONTROLS = re.compile("[\0-\x1f\ud800-\udfff]")
_DECIMAL = re.compile(r"-?\d+(\.\d+)?([eE]\+?\d+)?")
_PACKED_DATE = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{6})?")


def clean_id(value: object) -> str:
    """Ids are opaque text. A whole number stands for its digits."""
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_FLOATS:
        value = int(value)
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise ValueError("is neither text nor an exact whole number")
    if not value or value.isspace():
        raise ValueError("is empty")
    if len(value) > MAX_ID_LENGTH:
        raise ValueError(f"is longer than {MAX_ID_LENGTH} characters")
    if _UNSTORABLE.search(value):
        raise ValueError("holds a NUL or a broken character")
    return value


def clean_type(value: object) -> str:
    return unicodedata.normalize("NFKC", _clean_text(value, MAX_TYPE_LENGTH)).lower()


def clean_title(value: object) -> str:
    return _clean_text(value, MAX_TITLE_LENGTH)


def clean_categories(values: Iterable[object]) -> tuple[str, ...]:
    names = dict.fromkeys(_clean_text(value, MAX_ID_LENGTH) for value in values)
    if len(names) > MAX_CATEGORIES:
        raise ValueError(f"holds more than {MAX_CATEGORIES} names")
    return tuple(filter(None, names))


def clean_attributes(values: object) -> dict[str, str]:
    """A name with no text is left out. A number or a truth value stands for its JSON.

    >>> clean_attributes({" Brand": "Acme ", "size": 42, "colour": None})
    {'brand': 'Acme', 'size': '42'}
    """
    if not isinstance(values, dict):
        raise ValueError("is not an object of names and texts")
    if len(values) > MAX_ATTRIBUTES:
        raise ValueError(f"holds more than {MAX_ATTRIBUTES} attributes")
    texts = {
        clean_attribute_name(name): clean_attribute(
            str(text).lower() if isinstance(text, int | float) else text
        )
        for name, text in values.items()
        if text is not None
    }
    return {name: text for name, text in texts.items() if text}


def clean_attribute_name(value: object) -> str:
    """A colon parts a name from its value in list options, so no name holds one."""
    name = _clean_text(value, MAX_TITLE_LENGTH).lower()
    if not 0 < len(name) <= MAX_ATTRIBUTE_NAME_LENGTH or ":" in name:
        raise ValueError(
            f"needs a name of 1 to {MAX_ATTRIBUTE_NAME_LENGTH} characters, with no colon"
        )
    return name


def clean_attribute(value: object) -> str:
    return _clean_text(value, MAX_ID_LENGTH)


def _clean_text(value: object, limit: int) -> str:
    """On one line, with single spaces and composed accents, so that what looks the same is."""
    if not isinstance(value, str):
        raise ValueError("is not text")
    text = unicodedata.normalize("NFC", " ".join(_CONTROLS.sub(" ", value).split()))
    if len(text) > limit:
        raise ValueError(f"is longer than {limit} characters")
    return text


def clean_number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("is not a number")
    if not abs(value) <= MAX_NUMBER:
        raise ValueError(f"is not a number between -{MAX_NUMBER:g} and {MAX_NUMBER:g}")
    return value + 0.0  # Also turns -0.0 into 0.0.


def clean_time(value: object, zone: tzinfo = UTC) -> int:
    """Milliseconds since 1970, from ISO 8601 or from Unix time in any usual unit.

    Digits that spell a date are that date, and not a moment early in 1970.

    >>> clean_time(20240314) == clean_time("2024-03-14") == clean_time(1710374400)
    True
    """
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        value = int(value) if value.isdigit() else float(value)
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            raise ValueError("is neither Unix time nor like 2024-03-14T10:20:30Z") from None
        return milliseconds(moment, zone)
    clean_number(value)
    assert isinstance(value, int | float)
    if packed := _PACKED_DATE.fullmatch(str(value).removesuffix(".0")):
        with suppress(ValueError):
            return milliseconds(datetime.fromisoformat(f"{packed[1]}T{packed[2] or '00'}"), zone)
    return unix_time(value)


def unix_time(value: float) -> int:
    """In milliseconds, from any usual unit."""
    clean_number(value)
    if abs(value) < MAX_SECONDS:
        return _in_range(round(value * 1_000_000) // 1000)
    count = int(value)
    while abs(count) >= MAX_SECONDS * 1000:  # Microseconds or nanoseconds.
        count //= 1000
    return _in_range(count)


def milliseconds(moment: datetime, zone: tzinfo) -> int:
    """`zone` is for a time that names none."""
    return _in_range((moment.replace(tzinfo=moment.tzinfo or zone) - _EPOCH) // _MILLISECOND)


def _in_range(moment: int) -> int:
    if not EARLIEST_TIME <= moment < LATEST_TIME:
        raise ValueError("is not between the years 1900 and 2200")
    return moment


def now() -> int:
    return time.time_ns() // 1_000_000


def check_price(price: float) -> float:
    if price < 0:
        raise ValueError("is negative: a refund has the price that was paid, and its own type")
    return price
