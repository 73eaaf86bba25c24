"""Each user's best few hundred items, kept so that per-item terms can be solved without ranking."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.compute import in_blocks, kernel
from fairtail.data.interactions import Interactions
from fairtail.ranking.ranker import Query, Ranker
from fairtail.training.holdout import users_with_likes

_MOST_CELLS = 30_000_000
_LEAST_DEPTH = 100


class Candidates(NamedTuple):
    """One line for each of `users`, best first. A short line ends in rows of -1."""

    users: Rows
    rows: Rows
    scores: Floats

    def best_slots(self, pushes: Floats, k: int) -> Rows:
        """The columns of each line's top k once every item gains its push, or -1."""
        slots = np.empty((len(self.users), min(k, self.rows.shape[1])), np.int32)

        def fill(start: int, stop: int) -> None:
            _best_slots(self.rows[start:stop], self.scores[start:stop], pushes, slots[start:stop])

        in_blocks(fill, len(slots), 4096)
        return slots

    def lists(self, pushes: Floats, k: int) -> Rows:
        slots = self.best_slots(pushes, k)
        return np.where(slots < 0, -1, np.take_along_axis(self.rows, slots, axis=1))


def find_candidates(ranker: Ranker, train: Interactions, depth: int) -> Candidates:
    """With very many users the lines get shorter, and then the users are sampled."""
    users = users_with_likes(train, _MOST_CELLS // _LEAST_DEPTH)
    query = Query(k=min(depth, _MOST_CELLS // len(users)), scale="raw")
    return Candidates(users, *ranker.rank_known(train, users, query))


@kernel
def _best_slots(rows: Rows, scores: Floats, pushes: Floats, slots: Rows) -> None:
    k, strongest = slots.shape[1], pushes.max()
    best = np.empty(k, np.float32)
    for line in range(len(rows)):
        best[:], slots[line, :] = -np.inf, -1
        for column in range(rows.shape[1]):
            if rows[line, column] < 0 or scores[line, column] + strongest <= best[k - 1]:
                break
            score = scores[line, column] + pushes[rows[line, column]]
            if score > best[k - 1]:
                at = k - 1
                while at and best[at - 1] < score:
                    best[at], slots[line, at] = best[at - 1], slots[line, at - 1]
                    at -= 1
                best[at], slots[line, at] = score, column
