"""Finding items by id or title."""

import re
from collections.abc import Callable

from fairtail.data.catalogue import Catalogue

_ARTICLES = frozenset(["the", "a", "an"])
_BRACKETED = re.compile(r"\([^()]*\)")


def search(catalogue: Catalogue, text: str, likes: Callable[[str], int]) -> list[str]:
    """The ids of the items that match, best first. Among equal matches the most liked leads.

    >>> from fairtail.data.catalogue import Item
    >>> titles = "Upside Down", "Matrix Reloaded, The", "Matrix, The (1999)", "Up (2009)", "Cup"
    >>> films = {str(number): Item(title) for number, title in enumerate(titles)}
    >>> [search(films, text, lambda _: 0) for text in ("The Matrix", "up", "4 ")]
    [['2', '1'], ['3', '0', '4'], ['4']]
    """
    wanted, grades = _words(text), {}
    for item_id, item in catalogue.items():
        named = f"{item.title or ''} {item_id}".casefold()
        if item_id in (text, text.strip()):
            grades[item_id] = 0
        elif wanted and all(word in named for word in wanted):
            grades[item_id] = _grade(wanted, item.title or "")
    return sorted(grades, key=lambda item_id: (grades[item_id], -likes(item_id)))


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
