"""The one shape that every training method exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Flags, Floats, Rows
from fairtail.data.like_rule import LikeRule
from fairtail.data.segments import Segments
from fairtail.data.trends import HALF_LIVES
from fairtail.errors import Diverged

# What is known of an item for one person: see ranking/terms.py. `all` and `last` say how the
# person's likes are weighted.
TREND_TERMS = (*(f"trend_{name}" for name in HALF_LIVES), "trend_ever")
TASTE_TERMS = ("taste_trained", "taste_all", "taste_last")
LINK_TERMS = ("neighbours_all", "followers_last", "text_all", "text_last")
OWN_TERMS = ("own", "own_count", "own_months", "own_days", "own_share", "own_rate", "own_session")
TERMS = ("bias", *TREND_TERMS, "unliked", *TASTE_TERMS, *LINK_TERMS, *OWN_TERMS)

CONTEXT = ("always", "this_hour", "this_month", "likes", "stranger", "session")
"""What is known of the person, whatever the item: see ranking/profile.py."""


class Embeddings(NamedTuple):
    """A user's taste for an item is `users[u] @ items[i]`."""

    users: Floats
    items: Floats
    bias: Floats

    def require_finite(self) -> None:
        _require_finite(*self)


class Links(NamedTuple):
    """A sparse matrix by lines: line c has a `weight` for each of its `target` columns."""

    starts: Counts
    target: Rows
    weight: Floats

    @staticmethod
    def of(matrix: csr_array) -> Links:
        return Links(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)

    @staticmethod
    def none() -> Links:
        return Links(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


class Scorer(NamedTuple):
    """How the terms make a score: `context @ gains @ terms`, and a correction from a small net.

    The net has one hidden layer, and reads the terms and then the context. It may have no units.
    """

    gains: Floats  # CONTEXT by TERMS.
    hidden: Floats = np.empty((len(TERMS) + len(CONTEXT), 0), np.float32)
    output: Floats = np.empty(0, np.float32)

    @staticmethod
    def of(gains: Mapping[str, float]) -> Scorer:
        """With the same gains in every context, and no net."""
        matrix = np.zeros((len(CONTEXT), len(TERMS)), np.float32)
        matrix[0, [TERMS.index(term) for term in gains]] = list(gains.values())
        return Scorer(matrix)

    def uses(self, *terms: str) -> bool:
        return bool(self.gains[:, [TERMS.index(term) for term in terms]].any())


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable. Arrays by item follow `item_ids`, and `embeddings.users` follows `user_ids`."""

    user_ids: Sequence[str]  # None at all, unless the scorer uses `taste_trained`.
    item_ids: Sequence[str]
    embeddings: Embeddings
    neighbours: Links  # What is liked with each item.
    followers: Links  # What is liked soon after it.
    repeat_rates: Floats  # The log of the share of its users who liked it again.
    scorer: Scorer
    offsets: Floats  # Solved for the IPL criterion. A score gains its `offset_share` of them.
    usual_likes: float
    session_map: Floats  # Turns the mean vector of a few liked items into a user vector.
    popular_taste: Floats  # A user vector whose scores follow log popularity.
    score_gap: float  # Between a typical user's 1st and 100th score: the unit of relevance.
    coverage_weights: Floats
    popularity: Counts
    demand: Counts  # What fair shares rest on: popularity, with recent likes counting for more.
    segments: Segments
    stale: Flags  # No like within `stale_after` of the newest event.
    counts_fresh_likes: bool  # Whether its most-liked list does, or goes by `popularity`.
    gamma: float
    min_likes: int
    rule: LikeRule
    clustered: bool = False  # Whether items with like vectors have neighbouring rows.

    @cached_property
    def follows_trends(self) -> bool:
        return self.scorer.uses(*TREND_TERMS)

    @cached_property
    def user_rows(self) -> dict[str, int]:
        return {user_id: row for row, user_id in enumerate(self.user_ids)}

    @cached_property
    def item_rows(self) -> dict[str, int]:
        return {item_id: row for row, item_id in enumerate(self.item_ids)}

    def require_finite(self) -> None:
        _require_finite(*self.embeddings, *self.scorer, self.offsets, self.score_gap)
        _require_finite(self.neighbours.weight, self.session_map, self.popular_taste)


def _require_finite(*parts: ArrayLike) -> None:
    if not all(np.isfinite(part).all() for part in parts):
        raise Diverged("Training diverged: the model is not finite. Lower learning_rate.")
