"""One offset for each item, solved so that top-k hits meet the IPL criterion.

The regulariser acts on training scores, but the criterion is about what lists win. This closes the
gap, by Frank-Wolfe steps on expected hits against log(1 + DI²).
"""

import math
from collections.abc import Sequence

import numpy as np

from fairtail.arrays import Counts, Doubles, Floats
from fairtail.metrics.accuracy import Outcome
from fairtail.metrics.bias import deviation_of_interactions
from fairtail.splits.holdout import Holdout
from fairtail.training.solvers.candidates import Audience, Candidates

Judged = tuple[Candidates, Holdout]

_FUTURE_SHARE = 2 / 7  # Likes to come for each one known: the IPL paper's test-to-train ratio.
_ROUNDS = 30
_LEAST_FACTOR = 0.03
_LEAST_LISTS_WITH_HITS = 5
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


def candidate_reach(candidates: Candidates, holdout: Holdout) -> float:
    """The share of users' next likes that lie among their candidates."""
    lines = slice(None, None, len(holdout) // 10_000 + 1)
    truth = holdout.truth[lines]
    return float(Outcome(candidates.rows[lines], truth, holdout.k).hit.sum() / truth.nnz)


class OffsetSolver:
    def __init__(
        self, audience: Audience, demand: Counts, tilt: Floats, gamma: float, reach: float, k: int
    ) -> None:
        """`tilt` is a fixed push on each item, which grows with the strength as the rest does."""
        _, likes, candidates = audience
        self._candidates, self._tilt, self._gamma, self._k = candidates, tilt, gamma, k
        self._liked = demand > 0
        future = _FUTURE_SHARE * likes.sum() / demand.sum() * demand[self._liked]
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
            offsets = np.float32(strength) * self._tilt
            offsets[self._liked] += np.log(factor.clip(_LEAST_FACTOR))
        return offsets

    def strength_within(
        self, budget: float, judged: Sequence[Judged], guess: float | None
    ) -> float:
        """The strength with the lowest validation DI, among those that keep NDCG in budget.

        The cost must fit with a standard error to spare, or on small data the search would find
        the strength at which luck hides it. A replay has too few hits for DI to tell strengths
        apart, so there it is the strongest.
        """

        def measure(strength: float) -> tuple[list[Doubles], float]:
            offsets = self.solve(strength)
            outcomes = [Outcome(c.lists(offsets, h.k), h.truth, h.k) for c, h in judged]
            di = deviation_of_interactions(
                outcomes[0].hits, outcomes[0].likes_per_item, self._gamma
            )
            return [outcome.ndcg_by_user() for outcome in outcomes], np.inf if di is None else di

        def fits(ndcg: Doubles, base: Doubles) -> bool:
            costs = base - ndcg
            return bool(costs.mean() + costs.std() / math.sqrt(len(costs)) <= budget * base.mean())

        base_ndcgs, base_di = measure(0.0)
        if np.count_nonzero(base_ndcgs[0]) < _LEAST_LISTS_WITH_HITS:
            return 0.0  # With next to nothing to lose, any strength would seem free.
        affordable = {0.0: base_di}
        low, high = _STRENGTHS
        strength, stride = (guess, _PRECISION) if guess else (_USUAL_STRENGTH, 2.0)
        # Stride away from the guess until the budget's edge is bracketed, then bisect.
        while high > low * _PRECISION * 1.001:
            ndcgs, di = measure(strength)
            if all(map(fits, ndcgs, base_ndcgs, strict=True)):
                affordable[strength], low = di, strength
                strength = min(low * stride, math.sqrt(low * high))
            else:
                high = strength
                strength = max(high / stride, math.sqrt(low * high))
            stride *= stride
        by_time = judged[0][1].timeline is not None
        return max(affordable) if by_time else min(affordable, key=affordable.__getitem__)

    def _expected_hits(self, offsets: Floats) -> Doubles:
        slots = self._candidates.best_slots(offsets, self._k)
        cells = (slots + np.arange(len(slots))[:, None] * self._chance.shape[1])[slots >= 0]
        rows, chance = self._candidates.rows.take(cells), self._chance.take(cells)
        return np.bincount(rows, chance, len(offsets)).astype(np.float64)[self._liked]
