"""Weights that bring each tail item to the users most likely to want it."""

import numpy as np

from fairtail.arrays import Flags, Floats
from fairtail.training.solvers.candidates import Candidates

_K = 10
_LISTS_PER_ITEM = 2
_STEP = 0.02
_MOST_WEIGHT = 3.0
_CAREFUL_WEIGHT = 1.0
_AMPLE_SLOTS = 8  # For each item.


def solve_coverage(
    candidates: Candidates, gap: float, promoted: Flags, *, moving: bool = False
) -> Floats:
    """Raise an item's weight in small steps while it is in too few lists at alpha = 0.5.

    There relevance and weight count alike, so a weight of 1 is worth one `gap` of score. A larger
    one is safe only if each item can find its lists, and scores are not `moving` with the trends.
    Otherwise the same few items would flood every list.
    """
    candidates = candidates._replace(shares=np.ones_like(candidates.shares))
    weights, most = np.zeros(len(promoted), np.float32), _reach(candidates, gap)
    if moving or _K * len(candidates.rows) < _AMPLE_SLOTS * promoted.sum():
        most = min(most, _CAREFUL_WEIGHT)
    else:
        promoted = promoted & _within_reach(candidates, most * gap, len(promoted))
    for _ in range(round(1.5 * most / _STEP)):  # Items that were pushed out again need more turns.
        lists = candidates.lists(weights * np.float32(gap), _K)
        shown = np.bincount(lists[lists >= 0], minlength=len(weights))
        short = promoted & (shown < _LISTS_PER_ITEM) & (weights < most)
        if not short.any():
            break
        weights[short] += _STEP
    return weights


def _reach(candidates: Candidates, gap: float) -> float:
    """Past this weight, items that are no candidates would enter lists, unseen by the solver."""
    scores = candidates.scores[candidates.rows[:, -1] >= 0]
    if scores.shape[1] <= _K or not len(scores):
        return _MOST_WEIGHT
    return float(np.quantile((scores[:, _K - 1] - scores[:, -1]) / gap, 0.05).clip(1, _MOST_WEIGHT))


def _within_reach(candidates: Candidates, push: float, items: int) -> Flags:
    """The others would be raised to the most, and enter lists that the solver cannot see."""
    last = candidates.scores[:, min(_K, candidates.rows.shape[1]) - 1, None]
    near = (candidates.rows >= 0) & (candidates.scores + push >= last)
    return np.bincount(candidates.rows[near], minlength=items) >= _LISTS_PER_ITEM
