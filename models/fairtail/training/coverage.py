"""Weights that bring each tail item to the users most likely to want it."""

import numpy as np

from fairtail.arrays import Flags, Floats
from fairtail.training.candidates import Candidates

_K = 10
_LISTS_PER_ITEM = 2
_STEP = 0.02
_ROUNDS = 80


def solve_coverage(candidates: Candidates, offsets: Floats, gap: float, promoted: Flags) -> Floats:
    """Raise an item's weight in small steps while it is in too few lists at alpha = 0.5.

    There relevance and weight count alike, so a weight of 1 is worth one `gap` of score.
    """
    weights = np.zeros(len(promoted), np.float32)
    for _ in range(_ROUNDS):
        lists = candidates.lists(offsets + weights * np.float32(gap), _K)
        shown = np.bincount(lists[lists >= 0], minlength=len(weights))
        short = promoted & (shown < _LISTS_PER_ITEM) & (weights < 1)
        if not short.any():
            break
        weights[short] = np.minimum(weights[short] + _STEP, 1)
    return weights
