"""One offset for each item, solved so that top-k hits meet the IPL criterion.

The regulariser acts on training scores, but the criterion is about what lists win. This closes the
gap, by Frank-Wolfe steps on expected hits against log(1 + DI²).
"""

import math

import numpy as np

from fairtail.arrays import Doubles, Floats
from fairtail.data.interactions import Interactions
from fairtail.metrics.accuracy import Outcome
from fairtail.metrics.bias import deviation_of_interactions
from fairtail.training.candidates import Candidates
from fairtail.training.holdout import VALIDATION_K

_FUTURE_SHARE = 2 / 7  # Likes to come for each one known: the IPL paper's test-to-train ratio.
_ROUNDS = 30
_LEAST_FACTOR = 0.03
_STRENGTHS = 0.003, 30.0
_USUAL_STRENGTH = 0.15
_PRECISION = 1.15


def fairness_gradient(hits: Doubles, due: Doubles) -> Doubles:
    """-sum(hits) times the slope of log(1 + DI²) in each item's expected hits, as Poisson."""
    rates = hits / due
    second_moment = np.mean(rates**2 + hits / due**2)
    slope = 2 / (due * rates.mean()) - (2 * hits + 1) / (due**2 * second_moment)
    gradient: Doubles = hits.sum() / len(hits) * slope
    return gradient


def candidate_reach(candidates: Candidates, validation: Interactions) -> float:
    """The share of users' next likes that lie among their candidates."""
    users = slice(None, None, len(candidates.users) // 10_000 + 1)
    truth = validation.likes[candidates.users[users]]
    if not truth.nnz:
        return 0.0
    return float(Outcome(candidates.rows[users], truth, VALIDATION_K).hit.sum() / truth.nnz)


class OffsetSolver:
    def __init__(
        self, candidates: Candidates, train: Interactions, gamma: float, reach: float
    ) -> None:
        self._candidates, self._gamma = candidates, gamma
        self._liked = train.popularity > 0
        likes = np.diff(train.likes.indptr)[candidates.users]
        future = _FUTURE_SHARE * likes.sum() / train.likes.nnz * train.popularity[self._liked]
        self._due = np.maximum(future, 1) ** (2 - gamma)
        odds = np.where(candidates.rows < 0, -np.inf, candidates.scores - candidates.scores[:, :1])
        np.exp(odds, out=odds)
        odds *= ((likes + 1) * _FUTURE_SHARE * reach / odds.sum(axis=1).clip(1))[:, None]
        self._chance = odds / (1 + odds)

    def solve(self, strength: float) -> Floats:
        offsets = np.zeros(len(self._liked), np.float32)
        hits = self._expected_hits(offsets)
        for step in range(_ROUNDS if strength and hits.any() else 0):
            hits += 2 / (step + 3) * (self._expected_hits(offsets) - hits)
            factor = 1 + strength * fairness_gradient(hits, self._due)
            offsets[self._liked] = np.log(factor.clip(_LEAST_FACTOR))
        return offsets

    def strength_within(
        self, budget: float, validation: Interactions, guess: float | None
    ) -> float:
        """The strength with the lowest validation DI, among those that keep NDCG in budget.

        The cost must fit with a standard error to spare, or on small data the search would find
        the strength at which luck hides it.
        """
        truth = validation.likes[self._candidates.users]
        judged = np.flatnonzero(np.diff(truth.indptr))
        if not len(judged):
            return 0.0
        truth = truth[judged]

        def measure(strength: float) -> tuple[Doubles, float]:
            lists = self._candidates.lists(self.solve(strength), VALIDATION_K)[judged]
            outcome = Outcome(lists, truth, VALIDATION_K)
            di = deviation_of_interactions(outcome.hits, outcome.likes_per_item, self._gamma)
            return outcome.ndcg_by_user(), np.inf if di is None else di

        base_ndcg, base_di = measure(0.0)
        affordable = {0.0: base_di}
        low, high = _STRENGTHS
        strength, stride = (guess, _PRECISION) if guess else (_USUAL_STRENGTH, 2.0)
        # Stride away from the guess until the budget's edge is bracketed, then bisect.
        while high > low * _PRECISION * 1.001:
            ndcg, di = measure(strength)
            costs = base_ndcg - ndcg
            if costs.mean() + costs.std() / math.sqrt(len(costs)) <= budget * base_ndcg.mean():
                affordable[strength], low = di, strength
                strength = min(low * stride, math.sqrt(low * high))
            else:
                high = strength
                strength = max(high / stride, math.sqrt(low * high))
            stride *= stride
        return min(affordable, key=affordable.__getitem__)

    def _expected_hits(self, offsets: Floats) -> Doubles:
        slots = self._candidates.best_slots(offsets, VALIDATION_K)
        cells = (slots + np.arange(len(slots))[:, None] * self._chance.shape[1])[slots >= 0]
        rows, chance = self._candidates.rows.take(cells), self._chance.take(cells)
        return np.bincount(rows, chance, len(offsets)).astype(np.float64)[self._liked]
