"""The one shape that every training method exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fairtail.arrays import Counts, Flags, Floats, Rows
from fairtail.data.likes import LikeRule
from fairtail.data.segments import Segments
from fairtail.errors import Diverged
from fairtail.ranking.signatures import Words, signatures_of


class Embeddings(NamedTuple):
    """A user's score for an item is `users[u] @ items[i] + bias[i]`."""

    users: Floats
    items: Floats
    bias: Floats

    def require_finite(self) -> None:
        _require_finite(*self)


class Neighbours(NamedTuple):
    """A sparse item-item matrix: a like of item c adds `weight` to each of its `target` items.

    With n that sum over a user's likes, an item's score gains `gain * log(1 + 100 n)`.
    """

    starts: Counts
    target: Rows
    weight: Floats
    gain: float = 0.0

    @staticmethod
    def none(items: int) -> "Neighbours":
        empty = np.empty(0, np.int32), np.empty(0, np.float32)
        return Neighbours(np.zeros(items + 1, np.int64), *empty)


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable. Arrays by item follow `item_ids`, and `embeddings.users` follows `user_ids`."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    embeddings: Embeddings
    neighbours: Neighbours
    offsets: Floats  # Solved for the IPL criterion. A score gains its `offset_share` of them.
    usual_likes: float
    session_map: Floats  # Turns the mean vector of a few liked items into a user vector.
    popular_taste: Floats  # A user vector whose scores follow log popularity.
    score_gap: float  # Between a typical user's 1st and 100th score: the unit of relevance.
    coverage_weights: Floats
    popularity: Counts
    segments: Segments
    stale: Flags  # No like within `stale_after` of the newest event.
    gamma: float
    min_likes: int
    rule: LikeRule

    @cached_property
    def user_rows(self) -> dict[str, int]:
        return {user_id: row for row, user_id in enumerate(self.user_ids)}

    @cached_property
    def item_rows(self) -> dict[str, int]:
        return {item_id: row for row, item_id in enumerate(self.item_ids)}

    @cached_property
    def mean_item_vector(self) -> Floats:
        mean: Floats = self.embeddings.items.mean(axis=0)
        return mean

    @cached_property
    def item_signatures(self) -> Words:
        return signatures_of(self.embeddings.items)

    @cached_property
    def item_norms(self) -> Floats:
        vectors = self.embeddings.items
        norms: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        return norms

    def require_finite(self) -> None:
        self.embeddings.require_finite()
        gains = self.neighbours.gain, self.score_gap
        _require_finite(
            self.neighbours.weight, self.offsets, self.session_map, self.popular_taste, gains
        )


def _require_finite(*parts: ArrayLike) -> None:
    if not all(np.isfinite(part).all() for part in parts):
        raise Diverged("Training diverged: the model is not finite. Lower learning_rate.")
