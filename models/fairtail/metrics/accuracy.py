"""How well lists find held-out likes. A user with an empty list scores 0 and stays in the mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Flags, Rows


@dataclass(frozen=True)
class Outcome:
    """`lists` and `truth` have one line for each user, and every user has a held-out like."""

    lists: Rows  # Padded with -1.
    truth: csr_array
    k: int

    @cached_property
    def hit(self) -> Flags:
        """Which slots hold a held-out like."""
        users, items = self.truth.shape
        lines = np.arange(users, dtype=np.int64) * items
        liked = np.sort(np.repeat(lines, self.likes_per_user) + self.truth.indices)
        listed = lines[:, None] + self.lists
        found = liked[np.searchsorted(liked, listed).clip(max=len(liked) - 1)]
        hit: Flags = (found == listed) & (self.lists >= 0)
        return hit

    @cached_property
    def likes_per_user(self) -> Counts:
        return np.diff(self.truth.indptr)

    @cached_property
    def likes_per_item(self) -> Counts:
        return np.bincount(self.truth.indices, minlength=self.truth.shape[1])

    @cached_property
    def impressions(self) -> Counts:
        return np.bincount(self.lists[self.lists >= 0], minlength=self.truth.shape[1])

    @cached_property
    def hits(self) -> Counts:
        return np.bincount(self.lists[self.hit], minlength=self.truth.shape[1])

    def precision(self) -> float:
        return float(self.hit.sum(axis=1).mean() / self.k)

    def recall(self) -> float:
        return float(np.mean(self.hit.sum(axis=1) / self.likes_per_user))

    def ndcg(self) -> float:
        """The ideal list has min(k, held-out likes) hits."""
        discounts = 1 / np.log2(np.arange(2, self.k + 2))
        ideal = np.cumsum(discounts)[np.minimum(self.likes_per_user, self.k) - 1]
        return float(np.mean(self.hit @ discounts[: self.hit.shape[1]] / ideal))
