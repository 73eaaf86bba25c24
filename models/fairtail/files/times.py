"""Times as people write them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa

from fairtail.data.fields import LATEST_TIME, MAX_SECONDS, clean_time, milliseconds, now, unix_time
from fairtail.errors import BadInput
from fairtail.files.cells import MISSING, Ambiguous, Convention

_UNREADABLE = "is not a date that we can read without --date-format"
_DAY_OR_MONTH = (
    "could have the day or the month first, and the other dates do not settle it. "
    "Pass --date-format, such as '%d/%m/%Y' or '%m/%d/%Y'."
)
_DAYS_OR_SECONDS = (
    "could be a spreadsheet's count of days, or Unix time. "
    "Pass --date-format excel or --date-format unix."
)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_SPREADSHEET_DAYS = range(25_569, 73_051)  # From 1970 to 2100.

_FIRST_EVENTS = 788_918_400_000  # 1995
_YEAR = 365 * 86_400_000

_ORDERS = {
    "day first": ["%d %m %Y", "%d %m %y"],
    "month first": ["%m %d %Y", "%m %d %y"],
    "year first": ["%y %m %d"],
}
_PLAIN_DAYS = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE]\+?\d+)?")
_CLOCK = re.compile(
    r"[T\s](\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?([AaPp][Mm])?\s?(Z|UTC|GMT|[-+][\d:]{2,5})?$"
)


class TimeReader:
    def __init__(
        self, date_format: str | None, timezone: str | None, all_cells: Callable[[], Iterable[str]]
    ) -> None:
        self._format = date_format
        self._zone = _zone(timezone)
        self._days = Convention(_day_readings, lambda: map(_day_of, all_cells()), _DAY_OR_MONTH)
        self._only_day_counts = cache(lambda: all(map(_may_count_days, all_cells())))

    def __call__(self, cell: str) -> int | None:
        cell = cell.strip()
        if cell.lower() in MISSING:
            return None
        if self._format in (None, "excel", "unix") and _NUMBER.fullmatch(cell):
            return self._from_number(cell.replace(",", "."))
        try:
            moment = self._from_text(cell)
        except ValueError, re.error:
            reason = "does not fit --date-format" if self._format else _UNREADABLE
            raise ValueError(reason) from None
        return milliseconds(moment, self._zone)

    def read_plain(self, cells: pa.StringArray) -> pa.Int64Array | None:
        """All at once, if all are recent Unix times in one unit, or all ISO 8601 in known zones."""
        if self._format or not len(cells):
            return None
        first = cells[0].as_py()
        try:
            if first.isdigit():
                times = cells.cast(pa.int64()).to_numpy()
                times = times * 1000 if 0 < times.min() <= times.max() < MAX_SECONDS else times
            elif (zoned := bool(re.search(r":.*[-+Z]", first))) or self._zone is UTC:
                stamps = cells.cast(pa.timestamp("ns", "UTC" if zoned else None))
                times = stamps.cast(pa.int64()).to_numpy() // 10**6
            else:
                return None
        except pa.ArrowInvalid:
            return None
        return pa.array(times) if np.all((times >= MAX_SECONDS) & (times < LATEST_TIME)) else None

    def _from_number(self, text: str) -> int:
        if self._format == "excel":
            seconds = round(min(abs(float(text)), 1e6) * 86_400)
            return milliseconds(_SPREADSHEET_EPOCH + timedelta(seconds=seconds), self._zone)
        if self._format:
            return unix_time(int(text) if text.isdigit() else float(text))
        if _may_count_days(text) and self._only_day_counts():
            raise Ambiguous(_DAYS_OR_SECONDS)
        return clean_time(text, self._zone)

    def _from_text(self, cell: str) -> datetime:
        if not self._format:
            with suppress(ValueError):
                return datetime.fromisoformat(cell)
        elif re.search("%[HIcXT]", self._format):
            return datetime.strptime(cell, self._format)  # noqa: DTZ007 (the zone is added after)
        # A format for the day alone is enough, since clocks read the same everywhere.
        clock = _CLOCK.search(cell)
        text = cell[: clock.start()].rstrip(", ") if clock else cell
        day = _formatted_day(text, self._format) if self._format else self._days.read(text)
        if day is None:
            raise ValueError
        return datetime.combine(day, _time_of_day(clock) if clock else time())


def is_time(cell: str) -> bool:
    """Whether a cell is plainly a time, whatever its column is called. A code may look like one,
    so a number has to fall in the years in which there are events.

    >>> [is_time(cell) for cell in ("1710455400", "20240314", "3/4/24", "1.2.3", "45365", "7")]
    [True, True, True, False, False, False]
    """
    try:
        if _NUMBER.fullmatch(cell):
            return _FIRST_EVENTS < clean_time(cell) < now() + _YEAR
        datetime.fromisoformat(cell)
    except ValueError:
        return bool(re.search(r"\d{4}|[/:]", cell) and _day_readings(_day_of(cell[:60])))
    return True


def is_clock(cell: str) -> bool:
    """
    >>> is_clock("9:05 pm"), is_clock("1899-12-31 09:05:00"), is_clock("2024-03-14 09:05")
    (True, True, False)
    """
    return bool(_CLOCK.fullmatch(" " + re.sub("^1899-12-3. ", "", cell)))


def is_day(cell: str) -> bool:
    """
    >>> is_day("14.03.2024"), is_day("2024-03-14 00:00:00"), is_day("1710455400")
    (True, True, False)
    """
    timed = ":" in cell.removesuffix("00:00:00") or (_NUMBER.fullmatch(cell) and len(cell) != 8)
    return not timed and is_time(cell)


def _zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    try:
        return (
            time.fromisoformat(f"00:00{name}").tzinfo or UTC if name[0] in "+-" else ZoneInfo(name)
        )
    except ZoneInfoNotFoundError, ValueError, IndexError, OSError:
        raise BadInput(f"--timezone {name} is unknown. Try Europe/Paris or +02:00.") from None


def _may_count_days(cell: str) -> bool:
    match = re.fullmatch(r"(\d{1,9})([.,]\d+)?", cell.strip())
    return int(match[1]) in _SPREADSHEET_DAYS if match else not _NUMBER.fullmatch(cell.strip())


def _day_of(cell: str) -> str:
    return _CLOCK.sub("", cell.strip())


def _time_of_day(clock: re.Match[str]) -> time:
    hour, rest, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    return time.fromisoformat(f"{hours:02}{rest}{'Z' if zone.isalpha() else zone}")


@lru_cache(2**15)
def _day_readings(text: str) -> dict[str, date]:
    words = " ".join(re.findall(r"[^\W_]+", text))
    for plain in _PLAIN_DAYS:
        if day := _formatted_day(words, plain):
            return dict.fromkeys(_ORDERS, day)
    return {
        order: day
        for order, formats in _ORDERS.items()
        for one in formats
        if (day := _formatted_day(words, one))
    }


@lru_cache(2**15)
def _formatted_day(text: str, date_format: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(text, date_format).date()  # noqa: DTZ007
    return None
