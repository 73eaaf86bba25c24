"""Weights that bring each tail item to the users most likely to want it."""

import numpy as np

from fairtail.arrays import Flags, Floats
from fairtail.training.candidates import Candidates

_K = 10
_LISTS_PER_ITEM = 2
_STEP = 0.02
_MOST_WEIGHT = 3.0


def solve_coverage(candidates: Candidates, gap: float, promoted: Flags) -> Floats:
    """Raise an item's weight in small steps while it is in too few lists at alpha = 0.5.

    There relevance and weight count alike, so a weight of 1 is worth one `gap` of score.
    """
    weights, most = np.zeros(len(promoted), np.float32), _reach(candidates, gap)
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
