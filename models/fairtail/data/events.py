"""Raw events as columns. An *id* is the user's own text; a *row* is our dense number for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from fairtail.arrays import Counts, Flags, Floats, Rows

NO_TIME = -(2**62)
"""Stands for an unknown time, and sorts before every real one."""


@dataclass(frozen=True)
class Events:
    """One entry per event in each array; `user`, `item` and `type` index the three lists."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    type_names: Sequence[str]  # Lower case; "" for an event with no type.
    user: Rows
    item: Rows
    type: Rows
    time: Counts  # Milliseconds since 1970, UTC, or NO_TIME.
    rating: Floats  # NaN where absent.
    quantity: Floats  # NaN where absent.

    def __len__(self) -> int:
        return len(self.user)

    @classmethod
    def of_pairs(cls, user_ids: Sequence[str], item_ids: Sequence[str]) -> Self:
        """Plain likes, one for each position in the two lists."""
        users, user = np.unique(user_ids, return_inverse=True)
        items, item = np.unique(item_ids, return_inverse=True)
        absent = np.full(len(user), np.nan, np.float32)
        return cls(
            user_ids=users.tolist(),
            item_ids=items.tolist(),
            type_names=[""],
            user=user.astype(np.int32),
            item=item.astype(np.int32),
            type=np.zeros(len(user), np.int32),
            time=np.full(len(user), NO_TIME),
            rating=absent,
            quantity=absent,
        )

    def select(self, keep: Flags | Counts) -> Self:
        """Some of the events, under the same rows."""
        names = ("user", "item", "type", "time", "rating", "quantity")
        return replace(self, **{name: getattr(self, name)[keep] for name in names})

    def compact(self) -> Self:
        """The same events, with no row for a user or an item that has none."""
        (user_ids, user), (item_ids, item) = (
            _used(self.user_ids, self.user),
            _used(self.item_ids, self.item),
        )
        return replace(self, user_ids=user_ids, item_ids=item_ids, user=user, item=item)

    def by_popularity(self) -> Self:
        """The same events, with the items in order of how many they have, most first."""
        order = np.argsort(-np.bincount(self.item, minlength=len(self.item_ids)), kind="stable")
        rows, item_ids = np.argsort(order).astype(np.int32), self.item_ids
        return replace(
            self, item_ids=[item_ids[row] for row in order.tolist()], item=rows[self.item]
        )


def _used(ids: Sequence[str], rows: Rows) -> tuple[list[str], Rows]:
    used = np.bincount(rows, minlength=len(ids)) > 0
    return list(compress(ids, used)), (np.cumsum(used, dtype=np.int32) - 1)[rows]
