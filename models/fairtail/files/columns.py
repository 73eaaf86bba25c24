"""Which column holds which field."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fairtail.errors import BadInput
from fairtail.files.table import Table, is_numeric

Columns = dict[str, int]
"""By field, counting from 0."""

Asked = Mapping[str, object]
"""By field: the column that the user asked for, by name or by position from 1."""

_NO_COLUMN = "none"
_MOST_SHOWN = 30


def names(words: str, endings: str = "") -> list[str]:
    """Each of the words, with each of the endings if there are any."""
    return [word + ending for ending in endings.split() or [""] for word in words.split()]


_USERS = "user customer client member visitor reviewer account buyer shopper listener"
_ITEMS = "item product movie article book track song game video content business artist"
_CODES = "id code key number no"
USER_NAMES = names(_USERS, _CODES) + names(f"uid {_USERS} username customeremail email")
ITEM_NAMES = [
    *names("itemid productid sku stockcode asin isbn"),
    *names(_ITEMS, _CODES),
    *names(f"iid {_ITEMS}"),
]


@dataclass(frozen=True)
class Fields:
    """What one kind of file may hold."""

    usual_names: Mapping[str, Sequence[str]]  # By field, best first, as `_key` spells them.
    required: Sequence[str]  # These lead a file that has no header.
    usual_layout: Callable[[Sequence[Sequence[str]]], Sequence[str] | None]
    """From the first cells of each column of a file with no header: its fields, if plain."""
    likely_field: Callable[[Sequence[str]], str | None]
    """What to suggest for a further column with these first cells."""

    def name_test(self, flags: Asked) -> Callable[[str], bool]:
        asked = [_key(str(flags.get(field) or "")) for field in self.usual_names]
        known = {name for usual in self.usual_names.values() for name in usual}
        known |= {name for name in asked if name and not name.isdigit() and name != _NO_COLUMN}
        return lambda cell: _key(cell) in known

    def choose(self, table: Table, flags: Asked) -> Columns:
        asked = {
            field: _find(table, field, str(flags[field]))
            for field in self.usual_names
            if flags.get(field) is not None
        }
        columns = {field: column for field, column in asked.items() if column is not None}
        for field, column in self._usual(table, bool(asked)):
            if field not in asked and column not in columns.values():
                columns.setdefault(field, column)
        if missing := [field for field in self.required if field not in columns]:
            raise BadInput(
                f"{table.name} has no {' or '.join(missing)} column that we recognise. "
                f"It has {_listing(table)}. Choose with "
                f"{' and '.join(f'{flag(field)} COLUMN' for field in missing)}."
            )
        if len({columns[field] for field in self.required}) < len(self.required):
            raise BadInput(f"Give {' and '.join(map(flag, self.required))} different columns.")
        return {field: columns[field] for field in self.usual_names if field in columns}

    def _usual(self, table: Table, told: bool) -> list[tuple[str, int]]:
        """Candidates, best first for each field."""
        if table.header is not None:
            keys = [_key(name) for name in table.header]
            return [
                (field, keys.index(name))
                for field, usual in self.usual_names.items()
                for name in usual
                if name in keys
            ]
        cells = [[cell.strip() for cell in column] for column in zip(*table.sample, strict=True)]
        while not any(cells[-1]):
            cells.pop()
        layout = self.usual_layout(cells) or (self.required if told else None)
        if layout is None:
            raise BadInput(
                f"{table.name} has no header, and its layout is not a usual one: "
                f"{_listing(table)}. Say what the columns hold, for example "
                f"{self._suggestion(cells)}."
            )
        return list(zip(layout, range(len(cells)), strict=False))

    def _suggestion(self, cells: Sequence[Sequence[str]]) -> str:
        fields = [*self.required, *map(self.likely_field, cells[len(self.required) :])]
        return " ".join(f"{flag(f)} {fields.index(f) + 1}" for f in dict.fromkeys(fields) if f)


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def _key(name: str) -> str:
    """`Unit Price (EUR)` and `unit_price` are one name."""
    return re.sub(r"(?<=.)[(\[][^()\[\]]*[)\]]|[\W_]", "", name).casefold()


def _find(table: Table, field: str, wanted: str) -> int | None:
    header = [name.strip() for name in table.header or ()]
    if wanted in header:
        return header.index(wanted)
    if _key(wanted) in (keys := [_key(name) for name in header]):
        return keys.index(_key(wanted))
    if wanted.isdecimal() and 1 <= int(wanted[:9]) <= table.width:
        return int(wanted) - 1
    if wanted == _NO_COLUMN:
        return None
    raise BadInput(f"{flag(field)} {wanted} is not in {table.name}, which has {_listing(table)}.")


def _listing(table: Table) -> str:
    cells = (table.header or table.sample[0])[:_MOST_SHOWN]
    return ", ".join(f"{at}={cell.strip()[:40]!r}" for at, cell in enumerate(cells, 1))


_RATING = re.compile(r"(\d|10)([.,]\d+)?")
_UNIX_TIME = re.compile(r"\d{9,13}(\.\d+)?")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+.*")


def _all(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    """Nearly all: one bad row does not change what a column is."""
    filled = [cell for cell in cells if cell]
    return sum(bool(pattern.fullmatch(cell)) for cell in filled) >= 0.9 * len(filled)


def _event_layout(columns: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """MovieLens's, or the start of it."""
    fits = 2 <= len(columns) <= 4 and all(map(_all, (_RATING, _UNIX_TIME), columns[2:]))
    return ("user", "item", "rating", "time") if fits else None


def _likely_event_field(cells: Sequence[str]) -> str | None:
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
    usual_layout=_event_layout,
    likely_field=_likely_event_field,
)


def _holds_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return sum(map(is_numeric, filled)) > len(filled) / 2


def _item_layout(columns: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """MovieLens's, or the start of it."""
    fits = len(columns) <= 3 and not any(map(_holds_numbers, columns[1:]))
    return ("item", "title", "categories") if fits else None


def _likely_item_field(cells: Sequence[str]) -> str | None:
    if _holds_numbers(cells):
        return "value"
    return "title" if len(set(cells)) > len(cells) / 2 else "categories"


ITEM_FIELDS = Fields(
    usual_names={
        "item": sorted([*ITEM_NAMES, "id"], key=lambda name: name in ("item", "product", "movie")),
        "title": [
            *names("title name"),
            *names("item product movie book", "title name"),
            *names("item product movie description"),
        ],
        "categories": [
            *names("categories category genres genre productcategory categoryname categorycode"),
            *names("categoryid producttype department tags"),
        ],
        "value": names("value price unitprice saleprice sellingprice listprice margin"),
        "available": [
            *names("available isavailable availability instock active isactive"),
            *names("stock stockstatus stockquantity inventory inventoryquantity"),
        ],
    },
    required=("item",),
    usual_layout=_item_layout,
    likely_field=_likely_item_field,
)
