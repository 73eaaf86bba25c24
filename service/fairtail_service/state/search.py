"""Finding items by id or title."""

import re
from collections.abc import Callable, Iterable
from itertools import starmap
from threading import Lock
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fairtail.data.catalogue import Catalogue, Item

_ARTICLES = frozenset(["the", "a", "an"])
_BRACKETED = re.compile(r"\([^()]*\)")
_MOST_RENAMED = 5000


class Finder:
    """It scans one array of names, made at the first search, and the few that changed since.

    >>> titles = "Upside Down", "Matrix Reloaded, The", "Matrix, The (1999)", "Up (2009)", "Cup"
    >>> finder = Finder({str(number): Item(title) for number, title in enumerate(titles)})
    >>> [finder.search(text, int) for text in ("The Matrix", "up", "4 ")]
    [['2', '1'], ['3', '0', '4'], ['4']]
    """

    def __init__(self, catalogue: dict[str, Item]) -> None:
        self._catalogue, self._lock = catalogue, Lock()
        self._names: pa.Table | None = None
        self._renamed: set[str] = set()

    def note(self, item_ids: Iterable[str]) -> None:
        """After the catalogue has gained these items, or changed their titles."""
        self._renamed.update(item_ids)

    def search(self, text: str, order: Callable[[str], Any]) -> list[str]:
        """The ids of the items that match, best first, and then by `order`. Any thread may ask."""
        with self._lock:
            if self._names is None or len(self._renamed) > _MOST_RENAMED:
                self._renamed = set()
                self._names = _names_of(self._catalogue.copy())
            names, renamed = self._names, self._renamed.copy()
        wanted, grades = _words(text), {}
        for word in wanted:
            names = names.filter(pc.match_substring(names["name"], word))
        for item_id in renamed.union(names["id"].to_pylist()) if wanted else ():
            item = self._catalogue[item_id]
            if all(map(_name_of(item_id, item).__contains__, wanted)):
                grades[item_id] = _grade(wanted, item.title or "")
        grades |= {item_id: 0 for item_id in (text, text.strip()) if item_id in self._catalogue}
        return sorted(grades, key=lambda item_id: (grades[item_id], order(item_id)))


def _names_of(catalogue: Catalogue) -> pa.Table:
    columns = list(catalogue), list(starmap(_name_of, catalogue.items()))
    return pa.table([pa.array(each, pa.large_string()) for each in columns], ["id", "name"])


def _name_of(item_id: str, item: Item) -> str:
    return f"{item.title or ''} {item_id}".casefold()


def _grade(wanted: list[str], title: str) -> int:
    words = _words(title)
    tests = (
        wanted in (words, _words(_BRACKETED.sub("", title))),
        set(wanted) <= set(words),
        all(any(word.startswith(start) for word in words) for start in wanted),
        all(any(part in word for word in words) for part in wanted),
        True,  # It took the id to match.
    )
    return 1 + tests.index(True)


def _words(text: str) -> list[str]:
    """Without articles, which catalogues drop or move to the end."""
    words = re.findall(r"\w+", text.casefold())
    return [word for word in words if word not in _ARTICLES] or words
