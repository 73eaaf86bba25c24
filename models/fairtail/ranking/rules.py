"""A merchandiser's rules: filters before ranking, and pins, rotation and caps after it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from threading import Lock
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Doubles, Flags, Rows
from fairtail.data.catalogue import Item
from fairtail.errors import BadInput
from fairtail.ranking.item_index import ItemIndex

CATEGORY = "category"
_FIRST_ROUND = 32
_NAMES_KEPT = 64
_NO_ROWS = np.empty(0, np.int32)

Best = Callable[[Flags, int], Doubles]
"""Up to so many of these items, best first. The third column has their rows."""


class Rules(NamedTuple):
    """Names and texts of attributes are matched whatever their case."""

    min_value: float | None = None
    max_value: float | None = None
    where: Mapping[str, Collection[str]] = {}
    max_per: Mapping[str, int] = {}
    pin: tuple[str, ...] = ()
    only_liked: bool = False
    personal: bool = True


NO_RULES = Rules()


def parse_rules(
    *,
    min_value: float | None = None,
    max_value: float | None = None,
    where: Iterable[str] = (),
    max_per: Iterable[str] = (),
    pin: Iterable[str] = (),
    only_liked: bool = False,
    personal: bool = True,
) -> Rules:
    """From the options as a request spells them. With none set, it is `NO_RULES` itself.

    >>> rules = parse_rules(where=["Brand:Acme", "brand:Zed"], max_per=["category:2"])
    >>> rules.where, rules.max_per
    ({'brand': ['acme', 'zed']}, {'category': 2})
    """
    if min_value is not None and max_value is not None and min_value > max_value:
        raise BadInput("min_value is above max_value, so no item could be listed.")
    texts: dict[str, list[str]] = {}
    for name, text in (_pair(entry, "where=brand:Acme") for entry in where):
        texts.setdefault(name, []).append(text.casefold())
    caps: dict[str, int] = {}
    for name, text in (_pair(entry, "max_per=brand:2") for entry in max_per):
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise BadInput(f"max_per needs a whole number of at least 1 after {name}:.")
        caps[name] = min(int(text), caps.get(name, int(text)))
    pins = tuple(dict.fromkeys(pin))
    rules = Rules(min_value, max_value, texts, caps, pins, only_liked, personal)
    return NO_RULES if rules == NO_RULES else rules


def _pair(entry: str, example: str) -> tuple[str, str]:
    name, _, text = map(str.strip, entry.partition(":"))
    if not (name and text):
        raise BadInput(f"{entry!r} needs a name, a colon and a value, as in {example}.")
    return name.lower(), text


def texts_of(item: Item, name: str) -> Collection[str]:
    """An item's categories, or its one text for an attribute, if it has any."""
    if name == CATEGORY:
        return item.categories
    return [item.attributes[name]] if name in item.attributes else ()


def group_rows(items: Iterable[Item], name: str) -> dict[str, list[int]]:
    """The rows of each brand, seller or category, by its text in lower case."""
    groups = defaultdict(list)
    for row, item in enumerate(items):
        for text in _folded(item, name):
            groups[text].append(row)
    return dict(groups)


def _folded(item: Item, name: str) -> set[str]:
    return {text.casefold() for text in texts_of(item, name)}


class RuleBook:
    """Applies rules to the items of one index."""

    def __init__(self, index: ItemIndex) -> None:
        self._index = index
        # On demand, since most attributes are never in a rule, and some differ for every item.
        self._groups = lru_cache(_NAMES_KEPT)(partial(_Groups, index.items))

    def filtered(self, allowed: Flags, rules: Rules) -> Flags:
        """An item with no value is outside every price range."""
        if rules.min_value is not None:
            allowed = allowed & (self._index.values >= rules.min_value)
        if rules.max_value is not None:
            allowed = allowed & (self._index.values <= rules.max_value)
        for name, texts in rules.where.items():
            allowed = only(allowed, [self._members(name, text) for text in texts])
        return allowed

    def pinned(self, allowed: Flags, rules: Rules) -> Rows:
        rows = self._index.rows_of(rules.pin)
        return rows[allowed[rows]]

    def filled(
        self, leading: Doubles, best: Best, pools: Iterable[Flags], rules: Rules, depth: int
    ) -> Doubles:
        """The leading entries, then the best of each pool in turn that the caps have room for.

        Under caps the rounds do not depend on the depth, so pages make up one list.
        """
        picked, taken = list(leading), Counter[tuple[str, str]]()
        still_open = np.ones(len(self._index), np.bool_)

        def take(row: int) -> None:
            still_open[row] = False
            for name, most in rules.max_per.items():
                for text in _folded(self._index.items[row], name):
                    taken[name, text] += 1
                    if taken[name, text] == most:
                        still_open[self._members(name, text)] = False

        for entry in leading:
            take(int(entry[2]))
        for pool in pools:
            size, more = _FIRST_ROUND if rules.max_per else depth, True
            while more and len(picked) < depth:
                found = best(pool & still_open, size)
                for entry in found:
                    if len(picked) < depth and still_open[row := int(entry[2])]:
                        picked.append(entry)
                        take(row)
                size, more = min(2 * size, len(pool)), len(found) == size
        return np.array(picked[:depth]).reshape(-1, 3)

    def _members(self, name: str, text: str) -> Rows:
        if name == CATEGORY:
            return self._index.rows_in(text)
        return self._groups(name).rows_with(text)


class _Groups:
    """The rows of each text of one attribute, in a list of items that may grow."""

    def __init__(self, items: Sequence[Item], name: str) -> None:
        self._items, self._name = items, name
        self._rows: dict[str, Rows] = {}
        self._grouped, self._lock = 0, Lock()

    def rows_with(self, text: str) -> Rows:
        with self._lock:
            if more := self._items[self._grouped :]:
                for each, places in group_rows(more, self._name).items():
                    rows = np.array(places, np.int32) + self._grouped
                    self._rows[each] = np.append(self._rows.get(each, _NO_ROWS), rows)
                self._grouped += len(more)
        return self._rows.get(text, _NO_ROWS)


def only(allowed: Flags, groups: Iterable[Rows]) -> Flags:
    """The allowed items that are in one of these groups."""
    narrowed = np.zeros_like(allowed)
    for rows in groups:
        narrowed[rows] = allowed[rows]
    return narrowed


def without(allowed: Flags, rows: Rows) -> Flags:
    narrowed = allowed.copy()
    narrowed[rows] = False
    return narrowed
