"""Each user's best few hundred items, kept so that per-item terms can be solved without ranking."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.compute import in_blocks, kernel
from fairtail.data.interactions import Interactions
from fairtail.ranking.ranker import Query, Ranker
from fairtail.training.holdout import users_with_likes

# The most users, the least depth, and the cells that are worth filling.
_SIZES = {"default": (100_000, 300, 5_000_000), "fast": (3000, 100, 0)}


class Candidates(NamedTuple):
    """One line for each of `users`, best first. A short line ends in rows of -1."""

    users: Rows
    rows: Rows
    scores: Floats
    shares: Floats  # How much of a push each line takes.

    def best_slots(self, pushes: Floats, k: int) -> Rows:
        """The columns of each line's top k once every item gains its push, or -1."""
        slots = np.empty((len(self.users), min(k, self.rows.shape[1])), np.int32)

        def fill(start: int, stop: int) -> None:
            lines = slice(start, stop)
            rows, scores, shares = self.rows[lines], self.scores[lines], self.shares[lines]
            _best_slots(rows, scores, shares, pushes, slots[lines])

        in_blocks(fill, len(slots), 4096)
        return slots

    def lists(self, pushes: Floats, k: int) -> Rows:
        slots = self.best_slots(pushes, k)
        return np.where(slots < 0, -1, np.take_along_axis(self.rows, slots, axis=1))

    def pushed(self, pushes: Floats) -> "Candidates":
        """With the pushes in the scores for good. Every line takes further ones in full."""
        scores = self.scores + self.shares[:, None] * pushes[self.rows]
        order = np.argsort(np.where(self.rows < 0, np.inf, -scores), axis=1)
        rows, scores = np.take_along_axis(self.rows, order, 1), np.take_along_axis(scores, order, 1)
        return Candidates(self.users, rows, scores, np.ones_like(self.shares))


def find_candidates(ranker: Ranker, train: Interactions, preset: str) -> Candidates:
    """Many users are sampled, and few get longer lines."""
    most_users, least_depth, cells = _SIZES[preset]
    users = users_with_likes(train, most_users)
    query = Query(k=max(least_depth, cells // len(users)), scale="raw")
    rows, scores = ranker.rank_known(train, users, query)
    return Candidates(users, rows, scores, np.ones(len(users), np.float32))


@kernel
def _best_slots(rows: Rows, scores: Floats, shares: Floats, pushes: Floats, slots: Rows) -> None:
    k, strongest = slots.shape[1], pushes.max()
    best = np.empty(k, np.float32)
    for line in range(len(rows)):
        best[:], slots[line, :], share = -np.inf, -1, shares[line]
        for column in range(rows.shape[1]):
            if rows[line, column] < 0 or scores[line, column] + share * strongest <= best[k - 1]:
                break
            score = scores[line, column] + share * pushes[rows[line, column]]
            if score > best[k - 1]:
                at = k - 1
                while at and best[at - 1] < score:
                    best[at], slots[line, at] = best[at - 1], slots[line, at - 1]
                    at -= 1
                best[at], slots[line, at] = score, column
