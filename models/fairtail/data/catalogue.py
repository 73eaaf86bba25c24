"""What the business says about its items, apart from who likes them."""

from collections.abc import Mapping
from typing import NamedTuple

NO_ATTRIBUTES: Mapping[str, str] = {}
"""Shared by every item that has none, so never changed."""


class Item(NamedTuple):
    """None means that nobody has said."""

    title: str | None = None
    categories: tuple[str, ...] = ()
    value: float | None = None
    available: bool | None = None
    attributes: Mapping[str, str] = NO_ATTRIBUTES  # By lower-case name: {"brand": "Acme"}.


Catalogue = Mapping[str, Item]
"""By item id. An item that the model knows and the catalogue does not has every field unsaid."""
