"""How well lists find held-out likes. A user with an empty list scores 0 and stays in the mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Doubles, Flags, Rows
from fairtail.metrics.bias import ratio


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
        likes: Counts = np.diff(self.truth.indptr)
        return likes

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

    def recall_of(self, group: Flags) -> float | None:
        """The share of all held-out likes of these items that the lists found."""
        return ratio(self.hits[group].sum(), self.likes_per_item[group].sum())

    def snips_recall(self, popularity: Counts, gamma: float) -> float:
        """Recall with each like weighted by its inverse propensity (Yang et al. 2018)."""
        weight = np.maximum(popularity, 1) ** (-(gamma + 1) / 2)
        found = (weight[self.lists] * self.hit).sum(axis=1)
        possible = np.add.reduceat(weight[self.truth.indices], self.truth.indptr[:-1])
        return float(np.mean(found / possible))

    def ndcg_by_user(self) -> Doubles:
        return ndcg_by_line(self.hit, self.likes_per_user, self.k)

    def ndcg(self) -> float:
        return float(self.ndcg_by_user().mean())


def ndcg_by_line(hit: Flags, likes: Counts, k: int) -> Doubles:
    """The ideal list has min(k, held-out likes) hits.

    >>> ndcg_by_line(np.array([[True, False, False], [False, False, True]]), np.array([1, 1]), 3)
    array([1. , 0.5])
    """
    ndcg: Doubles = hit @ _discounts(hit.shape[1]) / ideal_gains(likes, k)
    return ndcg


def ideal_gains(likes: Counts, k: int) -> Doubles:
    ideal: Doubles = np.cumsum(_discounts(k))[np.minimum(likes, k) - 1]
    return ideal


def _discounts(k: int) -> Doubles:
    return np.asarray(1 / np.log2(np.arange(2, k + 2)))
