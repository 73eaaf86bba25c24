"""What the business says about its items, apart from who likes them."""

from collections.abc import Mapping
from typing import NamedTuple


class Item(NamedTuple):
    """None means that nobody has said."""

    title: str | None = None
    categories: tuple[str, ...] = ()
    value: float | None = None
    available: bool | None = None


Catalogue = Mapping[str, Item]
"""By item id. An item that the model knows and the catalogue does not has every field unsaid."""
