"""Item weights: what the business prefers, and how strongly each `alpha` pushes it."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import Literal, NamedTuple

import numpy as np

from fairtail.arrays import Counts, Doubles, Floats
from fairtail.data.segments import DISTANT
from fairtail.errors import BadInput
from fairtail.ranking.item_index import ItemIndex

Scale = Literal["rank", "raw"]
BUILT_IN = ("popularity", "coverage", "value")
NEUTRAL = 0.5
GAP_DEPTH = 100
MOST_IN_MIX = 8


class Weights(NamedTuple):
    """One weight for each item, on one scale."""

    values: Floats
    by_likes: Floats  # The popular list's relevance, for each number of likes.
    easing: Callable[[float], float] = lambda alpha: 1.0  # A factor on the values at each alpha.


Scaled = Mapping[Scale, Weights]


@lru_cache(256)
def parse_mix(text: str) -> Mapping[str, float]:
    """Each name's share of a mix. A name with no number counts once.

    >>> parse_mix("value:3,popularity"), parse_mix("value")
    ({'value': 0.75, 'popularity': 0.25}, {'value': 1.0})
    """
    parts = [part.partition(":") for part in text.split(",")]
    try:
        amounts = {name.strip(): float(number) if colon else 1.0 for name, colon, number in parts}
    except ValueError:
        amounts = {}
    total = sum(amounts.values())
    if not (len(amounts) == len(parts) <= MOST_IN_MIX and min(amounts.values()) >= 0 < total < inf):
        raise BadInput(
            f"A mix of weights has up to {MOST_IN_MIX} different names, each with a positive "
            "number, as in value:2,popularity:1."
        )
    return {name: amount / total for name, amount in amounts.items()}


def require_known(text: str, known: Sequence[str]) -> None:
    """For one name or a mix."""
    for name in parse_mix(text):
        if name not in known:
            raise BadInput(f"There are no weights named {name!r}. Use one of: {', '.join(known)}.")


def mix_of(
    scaled: Mapping[str, Scaled], text: str, scale: Scale, easings: tuple[float, ...]
) -> Weights:
    """`easings` has each part's at the list's alpha."""
    shares = np.array(list(parse_mix(text).values()), np.float32)
    parts = [scaled[name][scale] for name in parse_mix(text)]
    values = (shares * np.array(easings, np.float32)) @ np.array([part.values for part in parts])
    return Weights(values, shares @ np.array([part.by_likes for part in parts]))


def mid_ranks(values: Doubles, popularity: Counts) -> Floats:
    """Values as percentiles, from 0 to 1, which are blind to units and outliers. NaN is neutral.

    Popular items count for more in that, because they fill most lists. So alpha acts gradually.

    >>> mid_ranks(np.array([10, 20, np.nan]), np.array([2, 0, 9])).tolist()
    [0.375, 0.875, 0.5]
    """
    known = ~np.isnan(values)
    _, level = np.unique(values[known], return_inverse=True)
    ranks = np.full(len(values), NEUTRAL, np.float32)
    ranks[known] = _middles(np.bincount(level, popularity[known] + 1))[level]
    return ranks


def _middles(mass: Doubles | Counts) -> Doubles:
    return np.asarray((np.cumsum(mass) - mass / 2) / (mass.sum() or 1), np.float64)


class WeightMaker:
    """Makes each kind of weights for one item index."""

    def __init__(self, index: ItemIndex) -> None:
        self._index = index
        self._unpushed = (index.segments == DISTANT) | index.dead_stock
        self._items_by_likes = np.bincount(index.popularity)
        # Likes go on after training, so the tables by likes reach well past the bestseller's.
        self._log_likes = np.log1p(
            np.arange(4 * len(self._items_by_likes) + 10_000), dtype=np.float32
        )
        from_top = np.cumsum(self._items_by_likes[::-1])
        hundredth = len(from_top) - 1 - np.searchsorted(from_top, min(GAP_DEPTH, len(index)))
        gap = self._log_likes[len(from_top) - 1] - self._log_likes[hundredth]
        self._by_likes: dict[Scale, Floats] = {
            "raw": self._log_likes,
            "rank": self._log_likes / np.float32(gap or 1),
        }

    def built_in(self) -> dict[str, Scaled]:
        value = self.given(np.where(self._index.stray, np.nan, self._index.values))
        for weights in value.values():
            weights.values[self._index.stray] = weights.values.min()
        return {"popularity": self._popularity(), "coverage": self._coverage(), "value": value}

    def given(self, values: Doubles) -> Scaled:
        """Prices, margins or an upload. An item with NaN is neutral: raw, that is the median."""
        unknown = np.isnan(values)
        raw = np.where(unknown, 0 if unknown.all() else np.median(values[~unknown]), values)
        ranks = mid_ranks(values, self._index.popularity)
        return self._scaled(raw.clip(-1e38, 1e38).astype(np.float32), ranks)

    def _popularity(self) -> Scaled:
        """1 / log(popularity): Eq. 1 of Abdollahpouri, Burke and Mobasher."""
        index, unpushed, items = self._index, self._unpushed, self._items_by_likes
        likes, levels = index.popularity, np.arange(len(items))

        def rarity(items: Counts) -> Doubles:
            """By number of likes: the mid-rank among these items, with the fewest likes highest."""
            return _middles((items * (levels + 1))[::-1])[::-1]

        among_all = rarity(items)
        ranks = rarity(np.bincount(likes[~unpushed], minlength=len(items)))[likes].astype(
            np.float32
        )
        # For a bestseller that has gone stale, the neutral weight would itself be a push.
        ranks[unpushed] = np.minimum(among_all[likes[unpushed]], NEUTRAL)
        ranks[likes < index.model.min_likes] = NEUTRAL
        raw = (1 / np.log(np.maximum(likes, index.model.min_likes))).astype(np.float32)
        ranks[index.stray], raw[index.stray] = 0, raw.min()

        # Against these weights, log likes would hold the bestsellers and then let go all at once.
        # A parabola has the same order, and its peak slides to the tail as alpha rises.
        found = np.flatnonzero(items)
        within = np.interp(np.arange(len(self._log_likes)), found, 3 * (1 - among_all[found] ** 2))
        sliding = within + (self._log_likes - self._log_likes[found[-1]]).clip(0)
        return {**self._scaled(raw, ranks), "rank": Weights(ranks, sliding.astype(np.float32))}

    def _coverage(self) -> Scaled:
        """These were solved on the rank scale, as pushes up from 0."""
        solved = self._index.model.coverage_weights
        weights = np.pad(solved, (0, len(self._index) - len(solved))) * ~self._unpushed
        return {
            scale: each._replace(easing=coverage_easing)
            for scale, each in self._scaled(weights, weights).items()
        }

    def _scaled(self, raw: Floats, ranks: Floats) -> Scaled:
        by_likes = self._by_likes
        return {"raw": Weights(raw, by_likes["raw"]), "rank": Weights(ranks, by_likes["rank"])}


def coverage_easing(alpha: float) -> float:
    """Past alpha = 0.5, where they were solved, the coverage weights would soon swamp every list.

    >>> coverage_easing(0.5), round(coverage_easing(0.75), 2)
    (1.0, 0.46)
    """
    return float(max(((1 - alpha) / alpha) ** 0.7, 0.05)) if alpha > 0.5 else 1.0
