"""The columns of a file of events."""

import re
from collections.abc import Sequence

from fairtail.files.columns import ITEM_NAMES, USER_NAMES, Fields, names
from fairtail.files.grid import is_numeric

_RATING = re.compile(r"(\d|10)([.,]\d+)?")
_UNIX_TIME = re.compile(r"\d{9,13}(\.\d+)?")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+.*")


def _all(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    """Nearly all: one bad row does not change what a column is."""
    filled = [cell for cell in cells if cell]
    return sum(bool(pattern.fullmatch(cell)) for cell in filled) >= 0.9 * len(filled)


def _usual_layout(columns: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """MovieLens's, or the start of it."""
    fits = 2 <= len(columns) <= 4 and all(map(_all, (_RATING, _UNIX_TIME), columns[2:]))
    return ("user", "item", "rating", "time") if fits else None


def _likely_field(cells: Sequence[str]) -> str | None:
    if set(cells) <= {"", "0"}:
        return None
    if _all(_UNIX_TIME, cells) or _all(_DATE, cells):
        return "time"
    if all(map(is_numeric, filter(None, cells))):
        return "rating" if all(map(_RATING.fullmatch, filter(None, cells))) else "quantity"
    return "type" if len(set(cells)) <= 10 else None


EVENT_FIELDS = Fields(
    usual_names={
        "user": USER_NAMES,
        "item": ITEM_NAMES,
        "time": [
            *names("timestamp datetime ts unixtime unixreviewtime timestampms timestamputc"),
            *names("event invoice order purchase transaction", "timestamp datetime date time"),
            *names("occurredat createdat purchasedat orderedat ratedat date time"),
        ],
        "type": names("eventtype type event eventname action interactiontype behavior behaviour"),
        "rating": names("rating ratings stars overall score bookrating"),
        "quantity": names("quantity qty units plays playcount count"),
        # Not `id`, `order_id` or `invoice`: the lines of one order share those.
        "event_id": names("eventid eventuuid"),
    },
    required=("user", "item"),
    usual_layout=_usual_layout,
    likely_field=_likely_field,
)
