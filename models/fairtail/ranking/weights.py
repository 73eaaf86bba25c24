"""Item weights: what the business prefers, on the two scales."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags, Floats

Scale = Literal["rank", "raw"]
Weights = Mapping[Scale, Floats]
BUILT_IN = ("popularity", "coverage", "value")
NEUTRAL = 0.5


def mid_ranks(values: Doubles, popularity: Counts) -> Floats:
    """Each value's mid-rank in [0, 1], with an item counting (popularity + 1) times.

    That is blind to units and outliers, and spreads the items that lists really hold over the whole
    range, so that alpha acts gradually. NaN is neutral.
    """
    known = ~np.isnan(values)
    _, level = np.unique(values[known], return_inverse=True)
    mass = np.bincount(level, popularity[known] + 1)
    ranks = np.full(len(values), NEUTRAL, np.float32)
    ranks[known] = ((np.cumsum(mass) - mass / 2) / mass.sum())[level]
    return ranks


def popularity_weights(popularity: Counts, min_likes: int, neutral: Flags) -> Weights:
    """1 / log(popularity): Eq. 1 of Abdollahpouri, Burke and Mobasher."""
    raw = 1 / np.log(np.maximum(popularity, min_likes))
    ranks = mid_ranks(np.where(neutral, np.nan, raw), popularity)
    # For a bestseller that has gone stale, the neutral weight would itself be a push.
    ranks[neutral] = np.minimum(mid_ranks(raw, popularity)[neutral], NEUTRAL)
    ranks[popularity < min_likes] = NEUTRAL
    return {"raw": raw.astype(np.float32), "rank": ranks}


def coverage_weights(solved: Floats, neutral: Flags) -> Weights:
    """These are solved on the rank scale, as pushes up from 0."""
    weights = np.where(neutral, np.float32(0), solved)
    return {"raw": weights, "rank": weights}


def coverage_easing(alpha: float) -> float:
    """A factor on the solved weights. Past alpha = 0.5 they would soon swamp every list."""
    return float(max(((1 - alpha) / alpha) ** 0.7, 0.05)) if alpha > 0.5 else 1.0


def given_weights(values: Doubles, popularity: Counts) -> Weights:
    """Prices, margins or an upload. An item with NaN is neutral: on the raw scale, the median."""
    raw = values.copy()
    unknown = np.isnan(raw)
    ranks = mid_ranks(raw, popularity)
    raw[unknown] = 0 if unknown.all() else np.median(raw[~unknown])
    return {"raw": raw.clip(-1e38, 1e38).astype(np.float32), "rank": ranks}
