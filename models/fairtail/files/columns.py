"""Which columns may hold each field: by the flags, by their names, or by their place."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fairtail.errors import BadInput
from fairtail.files.column_names import (
    BRAND_FIELDS,
    EVENT_NAMES,
    ITEM_NAMES,
    bare_name,
    name_key,
    names_of,
)
from fairtail.files.table import Table, is_numeric

Candidates = dict[str, list[int]]
"""By field, the best name first, counting from 0."""

Flags = Mapping[str, object]
"""By field: the column that the user asked for, by name or by position from 1."""

NO_COLUMN = "none"
_MOST_SHOWN = 30
_STAND_INS = {"user": ("visitor", "email"), "item": ("item_name",)}


@dataclass(frozen=True)
class Fields:
    """What one kind of file may hold."""

    usual_names: Mapping[str, Sequence[str]]  # Of the fields that are stored.
    helpers: Sequence[str]  # Fields that only bear on how those are read.
    required: Sequence[str]  # These lead a file that has no header.
    usual_layout: Callable[[Sequence[Sequence[str]]], Sequence[str] | None]
    """From the first cells of each column of a file with no header: its fields, if plain."""
    likely_field: Callable[[Sequence[str]], str | None]
    """What to suggest for a further column with these first cells."""

    def name_test(self, flags: Flags) -> Callable[[str], bool]:
        asked = {name_key(str(flags.get(field) or "")) for field in self.usual_names}
        known = {name for name in asked - {"", NO_COLUMN} if not name.isdigit()}
        for field in *self.usual_names, "visitor", "email", "item_name":
            known.update(names_of(field, self.usual_names.get(field, ())))
        return lambda cell: not known.isdisjoint(_keys(cell))

    def asked(self, table: Table, flags: Flags) -> Candidates:
        fields = [
            field for field in (*self.usual_names, *self.helpers) if flags.get(field) is not None
        ]
        return {field: find_column(table, field, str(flags[field])) for field in fields}

    def candidates(self, table: Table, flags: Flags) -> Candidates:
        asked = self.asked(table, flags)
        taken = {column for columns in asked.values() for column in columns}
        found = self._named(table.header) if table.header else self._placed(table, bool(asked))
        candidates = defaultdict(list, asked)
        for field in found.keys() - asked.keys():
            shares = field in ("group", "order", "taxonomy")
            candidates[field] = [column for column in found[field] if shares or column not in taken]
        missing = [
            field
            for field in self.required
            if not candidates[field]
            and (field in asked or not any(candidates[other] for other in _STAND_INS[field]))
        ]
        if missing:
            raise BadInput(
                f"{table.name} has no {' or '.join(missing)} column that we recognise. "
                f"It has {_listing(table)}. Choose with "
                f"{' and '.join(f'{_flag(field)} COLUMN' for field in missing)}."
            )
        if len(self.required) > 1 and candidates["user"] == candidates["item"] != []:
            raise BadInput("Give --user and --item different columns.")
        return candidates

    def _named(self, header: Sequence[str]) -> Candidates:
        by_key = defaultdict(list)
        for column, name in enumerate(header):
            for key in _keys(name):
                by_key[key].append(column)
        found = {}
        for field in *self.usual_names, *self.helpers:
            names = names_of(field, self.usual_names.get(field, ()), header)
            columns = dict.fromkeys(column for name in names for column in by_key[name])
            found[field] = sorted(columns, key=lambda column: "." in header[column][:-2])
        return found

    def _placed(self, table: Table, told: bool) -> Candidates:
        cells = [table.first_cells(column) for column in range(table.width)]
        while not cells[-1]:
            cells.pop()
        layout = self.usual_layout(cells) or (self.required if told else None)
        if layout is None:
            fields = [*self.required, *map(self.likely_field, cells[len(self.required) :])]
            flags = (f"{_flag(f)} {fields.index(f) + 1}" for f in dict.fromkeys(fields) if f)
            raise BadInput(
                f"{table.name} has no header, and its layout is not a usual one: "
                f"{_listing(table)}. Say what the columns hold, for example {' '.join(flags)}."
            )
        return {field: [column] for column, field in enumerate(layout[: len(cells)])}


def find_column(table: Table, field: str, wanted: str) -> list[int]:
    """The one that a flag names, or none."""
    header = [name.strip() for name in table.header or ()]
    if wanted in header:
        return [header.index(wanted)]
    for keys in [name_key(name) for name in header], [name_key(bare_name(n)) for n in header]:
        if name_key(wanted) in keys:
            return [keys.index(name_key(wanted))]
    if wanted.isdecimal() and 1 <= int(wanted[:9]) <= table.width:
        return [int(wanted) - 1]
    if wanted == NO_COLUMN:
        return []
    raise BadInput(f"{_flag(field)} {wanted} is not in {table.name}, which has {_listing(table)}.")


def _keys(name: str) -> set[str]:
    return {name_key(name), name_key(bare_name(name))}


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def _listing(table: Table) -> str:
    cells = (table.header or table.sample[0])[:_MOST_SHOWN]
    return ", ".join(f"{at}={cell.strip()[:40]!r}" for at, cell in enumerate(cells, 1))


_RATING = re.compile(r"(\d|10)([.,]\d+)?").fullmatch
_UNIX_TIME = re.compile(r"\d{9,13}(\.\d+)?").fullmatch
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+.*").fullmatch


def nearly_all(fits: Callable[[str], object], cells: Sequence[str]) -> bool:
    """One bad row does not change what a column is."""
    return sum(bool(fits(cell)) for cell in cells) >= 0.9 * len(cells)


def _event_layout(columns: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """MovieLens's, or the start of it."""
    fits = 2 <= len(columns) <= 4 and all(
        map(nearly_all, (_RATING, _UNIX_TIME), columns[2:], strict=False)
    )
    return ("user", "item", "rating", "time") if fits else None


def _likely_event_field(cells: Sequence[str]) -> str | None:
    if set(cells) <= {"0"}:
        return None
    if nearly_all(_UNIX_TIME, cells) or nearly_all(_DATE, cells):
        return "time"
    if all(map(is_numeric, cells)):
        return "rating" if all(map(_RATING, cells)) else "quantity"
    return "type" if len(set(cells)) <= 10 else None


def _holds_numbers(cells: Sequence[str]) -> bool:
    return sum(map(is_numeric, cells)) > len(cells) / 2


def _item_layout(columns: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """MovieLens's, or the start of it."""
    fits = len(columns) <= 3 and not any(map(_holds_numbers, columns[1:]))
    return ("item", "title", "categories") if fits else None


def _likely_item_field(cells: Sequence[str]) -> str | None:
    if _holds_numbers(cells):
        return "value"
    return "title" if len(set(cells)) > len(cells) / 2 else "categories"


EVENT_FIELDS = Fields(
    usual_names=EVENT_NAMES,
    helpers=(
        *("visitor", "email", "item_name", "subtype", "event_value"),
        *("price", "order_id", "order", "status", "cancelled", "group"),
    ),
    required=("user", "item"),
    usual_layout=_event_layout,
    likely_field=_likely_event_field,
)
ITEM_FIELDS = Fields(
    usual_names=ITEM_NAMES,
    helpers=(
        *("item_name", "group", "labels", "taxonomy", "sale", "attributes", *BRAND_FIELDS),
        *("backorders", "tracker", "published", "hidden", "state"),
    ),
    required=("item",),
    usual_layout=_item_layout,
    likely_field=_likely_item_field,
)
