"""Exposure by brand, seller or category, against each group's fair share."""

import numpy as np

from fairtail.ranking.rules import group_rows, texts_of
from fairtail_service.bias.schemas import Group
from fairtail_service.bias.shares import Totals

MOST_GROUPS = 1000


def groups_by(name: str, totals: Totals) -> list[Group]:
    """The most shown first. An item counts in each of its categories, and in no group with none."""
    items, name = totals.yardstick.items, name.lower()
    members = {text: np.array(rows) for text, rows in group_rows(items, name).items()}

    def size(text: str) -> tuple[int, float]:
        rows = members[text]
        return totals.impressions[rows].sum(), totals.yardstick.fair_shares[rows].sum()

    def spelling(text: str) -> str:
        first = items[members[text][0]]
        return next(given for given in texts_of(first, name) if given.casefold() == text)

    largest = sorted(members, key=size, reverse=True)[:MOST_GROUPS]
    return [Group(name=spelling(text), **dict(totals.judged(members[text]))) for text in largest]
