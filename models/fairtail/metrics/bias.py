"""Bias figures over per-item counts, for offline and live lists alike.

Each gives None where there is nothing to measure.
"""

from typing import SupportsFloat

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags
from fairtail.data.segments import TAIL, Segments


def recommendation_popularity(impressions: Counts, popularity: Counts) -> float | None:
    """RP: the mean popularity of what was shown."""
    return ratio(impressions @ popularity.astype(np.float64), impressions.sum())


def tail_share(impressions: Counts, segments: Segments) -> float | None:
    """APL: the share of impressions that went to the long tail."""
    return ratio(impressions[segments == TAIL].sum(), impressions.sum())


def tail_coverage(impressions: Counts, segments: Segments) -> float | None:
    """LCC: the share of long-tail items that were shown at all."""
    return coverage(impressions[segments == TAIL]) if impressions.any() else None


def coverage(impressions: Counts) -> float | None:
    return ratio(np.count_nonzero(impressions), len(impressions))


def gini(impressions: Counts) -> float | None:
    """0 if all items were shown equally; 0.99 if the same 10 of 1,000 were shown to everyone."""
    items = len(impressions)
    spread = (2.0 * np.arange(1, items + 1) - items - 1) @ np.sort(impressions)
    return ratio(spread, items * float(impressions.sum()))


def due(likes: Counts, gamma: float) -> Doubles:
    """By the IPL criterion, an item's interactions are proportional to this. 0 with no likes."""
    return np.where(likes > 0, likes.astype(np.float64) ** (2 - gamma), 0.0)


def interaction_rates(hits: Counts, likes: Counts, gamma: float) -> Doubles:
    """The IPL paper's r, for the items that have likes."""
    return hits[likes > 0] / due(likes[likes > 0], gamma)


def deviation_of_interactions(hits: Counts, likes: Counts, gamma: float) -> float | None:
    """DI: std(r) / mean(r)."""
    rates = interaction_rates(hits, likes, gamma)
    return float(rates.std() / rates.mean()) if rates.any() else None


def deviation_floor(hits: Counts, likes: Counts, gamma: float) -> float | None:
    """The DI that counting noise alone gives a perfectly fair system with this many hits."""
    total, dues = hits[likes > 0].sum(), due(likes[likes > 0], gamma)
    return float(np.sqrt(np.mean(1 / dues) * dues.sum() / total)) if total else None


def mutual_information(hits: Counts, likes: Counts, gamma: float) -> float | None:
    """MI between r and popularity, in nats, over 10 quantile bins each, ties kept together."""
    rates = interaction_rates(hits, likes, gamma)
    if not rates.any():
        return None
    return _shared_information(_deciles(rates), _deciles(likes[likes > 0].astype(np.float64)))


def paper_mutual_information(hits: Counts, likes: Counts, gamma: float) -> float | None:
    """MI as the IPL paper takes it, with every distinct number as a category.

    It falls when only the head gets hits, so use it only to compare with the paper.
    """
    rates = interaction_rates(hits, likes, gamma)
    if not rates.any():
        return None
    return _shared_information(_labels(rates), _labels(likes[likes > 0]))


def share_given_due(received: Counts, popularity: Counts, group: Flags) -> float | None:
    """The share of a group's items that got at least their part, in proportion to popularity."""
    if not received.any():
        return None
    group = group & (popularity > 0)
    enough = received * float(popularity.sum()) >= popularity * float(received.sum())
    return ratio(np.count_nonzero(enough[group]), np.count_nonzero(group))


def ratio(part: SupportsFloat, whole: SupportsFloat) -> float | None:
    return float(part) / float(whole) if whole else None


def mean_value(counts: Counts, values: Doubles) -> float | None:
    """Over the counted items that have a value; NaN stands for none."""
    valued = ~np.isnan(values)
    return ratio(counts[valued] @ values[valued], counts[valued].sum())


def _deciles(values: Doubles) -> Counts:
    return np.searchsorted(np.quantile(values, np.arange(1, 10) / 10), values)


def _labels(values: Doubles | Counts) -> Counts:
    return np.unique(values, return_inverse=True)[1]


def _shared_information(left: Counts, right: Counts) -> float:
    joint = left * (right.max() + 1) + right
    return max(_entropy(left) + _entropy(right) - _entropy(joint), 0.0)


def _entropy(labels: Counts) -> float:
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(-shares @ np.log(shares))
