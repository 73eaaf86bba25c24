"""RankALS (Takács and Tikk 2012): least squares on the differences between ratings.

The objective sums, over each user u, each item i that u likes and every item j,
`s_j * ((y_ui - y_uj) - (r_ui - r_uj))**2`, with r = 0 where unrated and s_j the popularity of j.
The item step is LibRec's, since the item weighting paper ran that: see `Problem.best_items`.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Doubles, Rows
from fairtail.compute import in_blocks, kernel
from fairtail.model import Embeddings
from fairtail.training.task import Fit, Task

_DIMENSIONS = 10
_SWEEPS = 20
_RIDGE = 1e-6
_FLOATS_IN_A_BLOCK = 1 << 21


def fit(task: Task) -> Fit:
    settings, train = task.settings, task.train
    rated = train.pairs["rating"][train.liked]
    cells = train.user[train.liked], train.item[train.liked]
    ratings = csr_array((np.where(rated, rated, 1).astype(np.float64), cells), shape=train.shape)
    rng = np.random.default_rng(settings.seed)
    items = 0.1 * rng.standard_normal((train.shape[1], settings.dimensions or _DIMENSIONS))
    problem = Problem(ratings, _RIDGE + (settings.l2 or 0))
    sweeps = settings.epochs or _SWEEPS
    for sweep in range(sweeps):
        items = problem.best_items(problem.best_users(items), items)
        task.progress("alternating least squares", (sweep + 1) / sweeps)
    vectors = problem.best_users(items).astype(np.float32), items.astype(np.float32)
    return Fit(Embeddings(*vectors, np.zeros(len(items), np.float32)), {})


class Problem:
    """The sums over all items j are taken once, so that a step is linear in the ratings."""

    def __init__(self, ratings: csr_array, ridge: float) -> None:
        self.ratings, self.ridge = ratings, ridge
        self.liked = csr_array(
            (np.ones(ratings.nnz), ratings.indices, ratings.indptr), ratings.shape
        )
        self.support = self.liked.sum(axis=0) / ratings.nnz  # s, scaled to sum to 1.
        self.count = self.liked.sum(axis=1)[:, None]
        self.rating_sum = ratings.sum(axis=1)[:, None]
        self.rating_mean = (ratings @ self.support)[:, None]

    def best_users(self, items: Doubles) -> Doubles:
        centred = items - self.support @ items
        weighted = self.support[:, None] * centred
        targets = (
            self.ratings @ centred
            - self.rating_mean * (self.liked @ centred)
            + self.count * (self.ratings @ weighted)
        )
        common = centred.T @ weighted

        def systems(start: int, stop: int) -> Doubles:
            sums: Doubles = self.count[start:stop, None] * common
            _add_grams(self.liked.indptr[start : stop + 1], self.liked.indices, centred, sums)
            return sums

        return self._solve(systems, targets)

    def best_items(self, users: Doubles, items: Doubles) -> Doubles:
        """Each item's best vector, with all the others as they are in `items`.

        LibRec sums a Gram matrix over all users where the objective has only the item's own. That
        adds a term: the score of each unrated item is drawn to the user's mean score. It keeps rare
        items out of lists, and without it the paper's precision and coverage do not appear.
        """
        support, gram = self.support[:, None], users.T @ users
        # A user's summed residual over the items that they like.
        summed = (users * (self.liked @ items)).sum(axis=1, keepdims=True) - self.rating_sum
        targets = (
            self.ratings.T @ users
            - self.liked.T @ (self.rating_mean * users)
            + gram @ (self.support @ items)
            + support * (self.ratings.T @ (self.count * users) + (summed * users).sum(axis=0))
        )
        common = users.T @ (self.count * users)
        return self._solve(lambda start, stop: gram + support[start:stop, None] * common, targets)

    def _solve(self, systems: Callable[[int, int], Doubles], targets: Doubles) -> Doubles:
        """One linear system for each row of `targets`. `systems` makes a block of the matrices."""
        width = targets.shape[1]

        def solve(start: int, stop: int) -> Doubles:
            matrices = systems(start, stop) + self.ridge * np.eye(width)
            return np.asarray(np.linalg.solve(matrices, targets[start:stop, :, None])[..., 0])

        return np.concatenate(in_blocks(solve, len(targets), _FLOATS_IN_A_BLOCK // width**2))


@kernel
def _add_grams(starts: Rows, linked: Rows, others: Doubles, systems: Doubles) -> None:
    for row in range(len(systems)):
        for other in linked[starts[row] : starts[row + 1]]:
            for left in range(others.shape[1]):
                for right in range(others.shape[1]):
                    systems[row, left, right] += others[other, left] * others[other, right]
