"""Choosing among a field's candidate columns by what they hold, and joining those that belong
together. The result is a SQL expression over the scratch table `cells` for each field.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairtail.data.event_types import meaning_of
from fairtail.files.cells import PLACEHOLDERS
from fairtail.files.column_names import BRAND_FIELDS, EVENT_NAMES, bare_name, name_key
from fairtail.files.columns import Candidates, Flags, nearly_all
from fairtail.files.reading import JOINT, Reading, Source
from fairtail.files.scratch import literal
from fairtail.files.table import Table
from fairtail.files.times import is_clock, is_day, is_time

_FULL_ENOUGH = 0.7
"""A column gives way to one with a worse name only if it has under this share of its cells."""
_HALF = 0.5
"""The same for users, whose gaps can be filled. Their own ids are the ones that the API is sent."""

_GUEST_IDS = "'0', '-1', '0.0', 'guest', 'anonymous'"
_EMAILS_OF_A_GUEST = 4  # Under any other id. A customer may well have had two or three.
_MOST_TIMES = 10  # Columns to load on the chance that one is the time.
_OTHER_DATE = re.compile(
    "birth|dob|born|releas|publish|signup|regist|join|since|first|expir|ship|deliver|due|cancel"
    "|refund|return|version"
)
_CODE = re.compile(r"(id|no|num|number|code|key|phone|mobile|tel|sku|ean|upc|gtin|isbn)\d*$")
_RATED = "(?i)(^|[^a-z])(rat(e|ed|ing)|review(ed)?)($|[^a-z])"

_LISTING = ("published", "hidden", "state")
_ITEM_HELPERS = {
    "categories": ("labels",),
    "value": ("sale",),
    "available": ("backorders", "tracker", *_LISTING),
}
"""A flag for a field stands for all that bears on it."""


def _filled(text: str) -> str:
    return f"trim({text}) NOT IN ('', {', '.join(map(literal, sorted(PLACEHOLDERS)))})"


def _first_filled(texts: Sequence[str]) -> str:
    first, *others = texts
    return f"if({_filled(first)}, {first}, {_first_filled(others)})" if others else first


def _texts(columns: Sequence[int]) -> list[str]:
    return [f"c{column}" for column in columns]


def _either(columns: Sequence[int]) -> Source:
    return Source(_first_filled(_texts(columns) or ["''"]), columns)


def _each(texts: Sequence[str], columns: Sequence[int]) -> Source:
    return Source(f" || {literal(JOINT)} || ".join(texts) or "''", columns, " and ")


class _Chooser(NamedTuple):
    reading: Reading
    candidates: Candidates
    flags: Flags

    def count(self, column: int, distinct: bool = False) -> int:
        counted = f"count({'DISTINCT ' * distinct}c{column})"
        query = f"SELECT {counted} FROM cells WHERE {_filled(f'c{column}')}"
        return int(self.reading.scratch.one(query))

    def key(self, column: int) -> str:
        return name_key(bare_name(self.reading.table.label(column)))

    def is_asked(self, field: str) -> bool:
        return self.flags.get(field) is not None

    def best(self, columns: Sequence[int], share: float = 0) -> list[int]:
        """The first that is not empty and has this share of the fullest one's cells. With it come
        nested keys of its name: JSON may hold a field in one place or another, line by line.
        """
        if len(columns) < 2:
            return [*columns]
        counts = {column: self.count(column) for column in columns}
        least = share * max(counts.values())
        first = next((column for column in columns if counts[column] > least), columns[0])
        twins = [c for c in columns if self.reading.table.typed and self.key(c) == self.key(first)]
        return list(dict.fromkeys([first, *twins]))

    def item(self) -> Source:
        ids = self.best(self.candidates["item"], _FULL_ENOUGH)
        names = [] if self.is_asked("item") else self.candidates["item_name"][:1]
        if names and (not ids or 2 * self.count(ids[0], True) < self.count(names[0], True)):
            return _either(names)
        return _either(ids)

    def inherit(self, columns: Sequence[int]) -> None:
        """Fill the gaps in these columns from the first row of each row's group."""
        group = _either(self.candidates["group"]).text
        texts = _texts(sorted(set(columns) - set(self.candidates["group"])))
        if self.candidates["group"] and texts:
            firsts = ", ".join(f"arg_min({text}, row) AS first_{text}" for text in texts)
            kept = (f"if(trim({t}) = '', coalesce(first_{t}, ''), {t}) AS {t}" for t in texts)
            self.reading.scratch.run(f"""
                CREATE OR REPLACE TABLE cells AS SELECT cells.* REPLACE ({", ".join(kept)})
                FROM cells LEFT JOIN (
                    SELECT {group} AS shared, {firsts} FROM cells WHERE {_filled(group)} GROUP BY 1
                ) ON shared = {group} ORDER BY row""")


def time_columns(table: Table, candidates: Candidates) -> tuple[list[int], list[int]]:
    """The columns that may hold an event's time under any name, and those of times of day."""
    named = candidates["time"]
    taken = {column for field in EVENT_NAMES for column in candidates[field]} - set(named)
    times, clocks = [], []
    for column in sorted(set(range(table.width)) - taken):
        key, cells = name_key(table.label(column)), table.first_cells(column)
        if not cells or re.search("duration|length", key):
            continue
        if nearly_all(is_clock, cells):
            clocks.append(column)
        elif not (_OTHER_DATE.search(key) or (_CODE.search(key) and cells[0].isdigit())):
            times += [column] * nearly_all(is_time, cells)
    return times[:_MOST_TIMES], clocks[:_MOST_TIMES]


def choose_event_sources(
    reading: Reading, candidates: Candidates, flags: Flags
) -> dict[str, Source]:
    """`candidates` also has `any_time` and `clock`, from `time_columns`."""
    chooser = _Chooser(reading, candidates, flags)
    statuses = candidates["status"]
    cancelled = [] if chooser.is_asked("status") else candidates["cancelled"][:1]
    if statuses:
        shared = ("user", "email", "time", "status", "cancelled")
        chooser.inherit([column for field in shared for column in candidates[field]])
    sources = {
        "user": _user(chooser),
        "item": chooser.item(),
        "time": _time(chooser),
        "type": _type(chooser),
        "rating": _either(chooser.best(candidates["rating"])),
        "quantity": _either(chooser.best(candidates["quantity"])),
        "event_id": _either(candidates["event_id"][:1]),
        "price": _either(chooser.best(candidates["price"])),
        "order_id": _either(candidates["order_id"][:1]),
    }
    if reading.table.listed & set(sources["item"].columns) and not chooser.is_asked("event_id"):
        sources["event_id"] = _either([])  # The products of one record share its id.

    typed, rated = sources["type"], sources["rating"].columns or chooser.is_asked("rating")
    if typed.columns and not rated and (values := candidates["event_value"][:1]):
        # For other types this is a price, a count or the share of a video watched.
        text = f"if(regexp_matches({typed.text}, '{_RATED}'), c{values[0]}, '')"
        sources["rating"] = Source(text, values)
    told = chooser.is_asked("type") or flags.get("as_type")
    if not (typed.columns or told or sources["rating"].columns) and candidates["order"]:
        in_order = " OR ".join(f"{text} <> ''" for text in _texts(candidates["order"]))
        sources["type"] = Source(f"if({in_order}, 'purchase', '')", ())
        reading.summary.notes.append(
            f"Rows are purchases, since there is {reading.table.label(candidates['order'][0])}. "
            "--as-type gives them another type."
        )
    dated = [f"if(regexp_matches(c{column}, '[1-9]'), 'cancelled', '')" for column in cancelled]
    sources["status"] = _each(_texts(statuses) + dated, statuses + cancelled)
    return {field: source for field, source in sources.items() if source.text != "''"}


def first_release_sources(table: Table, candidates: Candidates, flags: Flags) -> dict[str, Source]:
    """The columns that release 0.1.0 took: those asked for, or else the first by its names."""
    keys = [name_key(name) for name in table.header or ()]
    sources = {}
    for field, usual in EVENT_NAMES.items():
        named = [keys.index(name) for name in usual if name in keys]
        by_name = keys and flags.get(field) is None
        columns = [c for c in named if c in candidates[field]] if by_name else candidates[field]
        if columns:
            sources[field] = _either(columns[:1])
    return sources


def _user(chooser: _Chooser) -> Source:
    """A visitor's id or an email stands in where the user's id is missing, or is a guest's."""
    candidates, asked = chooser.candidates, chooser.is_asked("user")
    stand_ins = [] if asked else candidates["visitor"] + candidates["email"]
    columns = chooser.best(list(dict.fromkeys(candidates["user"] + stand_ins)), _HALF)
    source = _either(columns)
    others = [column for column in stand_ins if column not in columns]
    emails = [] if set(columns) & set(candidates["email"]) else chooser.best(candidates["email"])
    if emails and _find_guests(chooser, source, emails[0]):
        source = source._replace(text=f"if({source.text} IN (FROM guests), '', {source.text})")
        others = others or emails
    others = list(dict.fromkeys(others))
    return Source(_first_filled([source.text, *_texts(others)]), columns + others)


def _find_guests(chooser: _Chooser, user: Source, email: int) -> bool:
    """Ids that many emails share go in the scratch table `guests`. An id column that was asked
    for may be meant to join people, as an account's does, so only a telling id counts there.
    """
    scratch, emails = chooser.reading.scratch, f"count(DISTINCT lower(trim(c{email})))"
    many = "false" if chooser.is_asked("user") else f"{emails} >= {_EMAILS_OF_A_GUEST}"
    scratch.run(f"""
        CREATE TABLE guests AS SELECT {user.text} AS id FROM cells
        WHERE c{email} LIKE '%@%' AND {_filled(user.text)} GROUP BY 1
        HAVING {many} OR {emails} > 1 AND lower(trim(id)) IN ({_GUEST_IDS})""")
    if guests := scratch.run("FROM guests ORDER BY id LIMIT 5"):
        listed = ", ".join(repr(guest[:40]) for (guest,) in guests)
        chooser.reading.summary.notes.append(
            f"Several emails share the user id {listed}, so those rows are kept apart as guests'."
        )
    return bool(guests)


def _time(chooser: _Chooser) -> Source:
    candidates, table = chooser.candidates, chooser.reading.table
    if chooser.is_asked("time"):
        return _either(candidates["time"])
    times, clocks = candidates["any_time"], candidates["clock"]
    named = [column for column in candidates["time"] if column not in clocks]
    if times and not any(table.first_cells(column) or chooser.count(column) for column in named):
        # Of dates under unknown names, the event's own varies more than a user's or an item's.
        named = [max(times, key=lambda column: chooser.count(column, distinct=True))]
    columns = chooser.best(named or candidates["time"], _FULL_ENOUGH)
    if not columns or not nearly_all(is_day, table.first_cells(day := columns[0]) or [""]):
        return _either(columns)
    stem = chooser.key(day).replace("date", "time")
    finer = [c for c in times + clocks if chooser.key(c) == stem and c != day]
    for column in finer + [c for c in clocks if abs(c - day) == 1 or c in candidates["time"]]:
        if column not in clocks:
            return _either([column, day])
        # A workbook gives a day a time of midnight, and a time of day a day in 1899.
        text = f"""if(trim(c{day}) = '', '', regexp_replace(trim(c{day}), '[ T]00:00:00$', '')
            || ' ' || regexp_replace(trim(c{column}), '^1899-12-3. ', ''))"""
        return Source(text, [day, column], " and ")
    return _either(columns)


def _type(chooser: _Chooser) -> Source:
    """A column of known types leads, and then one that varies."""

    def rank(column: int) -> tuple[bool, int]:
        query = f"SELECT DISTINCT c{column} FROM cells WHERE {_filled(f'c{column}')} ORDER BY 1"
        names = [name[:100] for (name,) in chooser.reading.scratch.run(f"{query} LIMIT 200")]
        return any(meaning_of(name) != "other" for name in names), min(len(names), 2)

    columns = chooser.candidates["type"]
    if len(columns) > 1:
        columns = [max(columns, key=rank)]
    return _either(([] if chooser.is_asked("type") else chooser.candidates["subtype"]) + columns)


def choose_item_sources(
    reading: Reading, candidates: Candidates, flags: Flags, attributes: dict[str, int]
) -> dict[str, Source]:
    """`attributes` are the columns asked for by name. Their fields start with `attribute `."""
    chooser = _Chooser(reading, candidates, flags)
    item = chooser.item()
    for field in "title", "categories":
        candidates[field] = [column for column in candidates[field] if column not in item.columns]
    for field, helpers in _ITEM_HELPERS.items():
        if chooser.is_asked(field):
            candidates |= {helper: [] for helper in helpers}
    sources = {
        "item": item,
        "title": _either(chooser.best(candidates["title"])),
        "categories": _categories(chooser),
        "value": _value(chooser),
        "available": _stock(chooser),
        **{field: _each(_texts(candidates[field]), candidates[field]) for field in _LISTING},
        "attributes": _either(candidates["attributes"][:1]),
        **{f"attribute {name}": _either(chooser.best(candidates[name])) for name in BRAND_FIELDS},
        **{f"attribute {name}": _either([column]) for name, column in attributes.items()},
    }
    if candidates["group"]:
        # Such a row only adds a picture to its product.
        empty = (f"NOT {_filled(sources[field].text)}" for field in ("item", "title", "value"))
        reading.scratch.run(f"DELETE FROM cells WHERE {' AND '.join(empty)}")
        shared = sources.keys() - {"item", "value", "available"}
        chooser.inherit([column for field in shared for column in sources[field].columns])
    return {field: source for field, source in sources.items() if source.columns}


def _categories(chooser: _Chooser) -> Source:
    def text(column: int) -> str:
        cell = f"c{column}"
        if column in chooser.candidates["taxonomy"]:
            return rf"replace({cell}, ',', '\,')"
        if chooser.reading.table.label(column).endswith(":token_seq"):  # Parted by spaces.
            return f"if({cell} LIKE '%,%', {cell}, replace({cell}, ' ', '|'))"
        return cell

    main = chooser.best(chooser.candidates["categories"])[:1]
    columns = list(dict.fromkeys(main + chooser.candidates["labels"]))
    return _each([*map(text, columns)], columns)


def _value(chooser: _Chooser) -> Source:
    """The sale price where there is one, and else the regular one."""
    sale = chooser.candidates["sale"][:1]
    others = [column for column in chooser.candidates["value"] if column not in sale]
    regular = _either(chooser.best(others, _FULL_ENOUGH))
    if not sale or any(chooser.key(column) == "value" for column in regular.columns):
        return regular
    text = f"if(regexp_matches(c{sale[0]}, '[1-9]'), c{sale[0]}, {regular.text})"
    return Source(text, [*sale, *regular.columns]) if regular.columns else _either(sale)


def _stock(chooser: _Chooser) -> Source:
    """A count of 0 says nothing where the shop sells on without stock, or keeps no count."""
    stock = _either(chooser.candidates["available"])
    backorders, tracker = chooser.candidates["backorders"], chooser.candidates["tracker"]
    unlimited = [f"lower(trim(c{column})) IN ('continue', 'true')" for column in backorders]
    unlimited += [f"trim(c{column}) = ''" for column in tracker]
    if not (stock.columns and unlimited):
        return stock
    text = f"if({' OR '.join(unlimited)}, 'yes', {stock.text})"
    return Source(text, [*stock.columns, *backorders, *tracker], " and ")
