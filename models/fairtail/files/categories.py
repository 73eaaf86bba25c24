"""An item's categories in one cell: `a|b`, `a, b`, `a > b`, or a JSON list."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import orjson

from fairtail.data.fields import MAX_CATEGORIES, MAX_ID_LENGTH

_AS_IT_IS = "'["
"""Starts an exported list of names that would otherwise be split when read again."""

_COMMA = re.compile(r"(?<!\\),(?!(?<=\d,)\d{3}\b)")  # Not WooCommerce's `\,`, nor that in 1,000.
_STEP = re.compile(r"\s+>\s+|(?<=[^\W\d])>(?=[^\W\d])")  # Not the sign in `Age >5`.
_MAGENTO_ROOT = "Default Category/"


def split_categories(cell: str, commas: bool) -> list[str]:
    """Text that is split is also kept whole, so that a filter on it matches. `commas` says
    whether they part names, which they do not in a column that has bars.

    >>> split_categories("Clothing, Sale", commas=True)
    ['Clothing', 'Sale', 'Clothing, Sale']
    >>> split_categories("Home > Pots, Pans|Gifts", commas=False)
    ['Home', 'Pots, Pans', 'Home > Pots, Pans', 'Gifts']
    """
    if (listed := _json_list(cell.removeprefix("'"))) is not None:
        if cell.startswith(_AS_IT_IS):
            return listed
        names, whole = listed, []
    elif commas and _COMMA.search(cell):
        printed = cell.startswith(("['", "'"))  # A list as Python prints it.
        names = [name.strip("[]' " if printed else " ") for name in _COMMA.split(cell)]
        names = [name.replace("\\,", ",") for name in names]
        whole = [cell] * (len(cell) <= MAX_ID_LENGTH and not printed)
    else:
        names, whole = cell.replace("\\,", ",").split("|"), []
    # One name too many is enough for the cell to be refused.
    paths = chain.from_iterable(map(_with_steps, names))
    return list(dict.fromkeys([*paths, *whole]))[: MAX_CATEGORIES + 1]


def _with_steps(path: str) -> Iterator[str]:
    """
    >>> list(_with_steps("A > B > C"))
    ['A', 'B', 'A > B', 'C', 'A > B > C']
    """
    path = path.strip()
    if len(path) > MAX_ID_LENGTH:
        yield path
        return
    start = 0
    for step in re.finditer("/" if path.startswith(_MAGENTO_ROOT) else _STEP, path):
        yield from (path[start : step.start()], path[: step.start()])[: 1 + bool(start)]
        start = step.end()
    yield from (path[start:], path)


def _json_list(cell: str) -> list[str] | None:
    if cell.startswith("["):
        with suppress(orjson.JSONDecodeError):
            return [str(name) for name in orjson.loads(cell) if name is not None]
    return None


def join_categories(names: tuple[str, ...]) -> str:
    """The plainest cell that is read back as just these names, whatever else its column holds.

    >>> [join_categories(names) for names in [("a", "b"), ("a, b",), ("a > b",)]]
    ['a|b', '["a, b"]', '\\'["a > b"]']
    """
    listed = orjson.dumps(names).decode()
    for cell in "|".join(names), listed:
        if not names or split_categories(cell, commas="|" not in cell) == list(names):
            return cell
    return "'" + listed
