"""Item weights: what the business prefers, and how strongly each `alpha` pushes it."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import Literal, NamedTuple

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags, Floats, Rows
from fairtail.blocks import extremes_of, refresh_extremes
from fairtail.data.segments import DISTANT
from fairtail.errors import BadInput
from fairtail.ranking.item_index import ItemIndex

Scale = Literal["rank", "raw"]
BUILT_IN = ("popularity", "coverage", "value")
NEUTRAL = 0.5
GAP_DEPTH = 100
MOST_IN_MIX = 8
_MOST_DRIFT = 0.005  # Of any item's percentile.
QUICKLY_MADE = 5000  # Items.


class Weights(NamedTuple):
    """One weight for each item, on one scale."""

    values: Floats
    extremes: Floats  # Of each block.
    by_likes: Floats  # The popular list's relevance, for each number of likes.
    easing: Callable[[float], float] = lambda alpha: 1.0  # A factor on the values at each alpha.

    @staticmethod
    def of(values: Floats, by_likes: Floats) -> Weights:
        return Weights(values, extremes_of(values), by_likes)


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
    return Weights.of(values, shares @ np.array([part.by_likes for part in parts]))


class Percentiles:
    """Turns values into mid-ranks, from 0 to 1, which are blind to units and outliers.

    Popular items count for more in that, because they fill most lists. So alpha acts gradually.
    NaN is neutral.

    >>> values = np.array([10, 20, np.nan])
    >>> Percentiles(values, popularity=np.array([2, 0, 9])).of(np.append(values, 15)).tolist()
    [0.375, 0.875, 0.5, 0.75]
    """

    def __init__(self, values: Doubles, popularity: Counts) -> None:
        known = ~np.isnan(values)
        levels, level = np.unique(values[known], return_inverse=True)
        self._levels = np.append(levels, np.nan)  # It sorts last, and equals nothing.
        self._below = np.append(0, np.bincount(level, popularity[known] + 1).cumsum())
        self.mass = float(self._below[-1])
        self._median = np.median(values[known]) if self.mass else 0.0
        self.lowest = levels[0] if self.mass else np.nan

    def of(self, values: Doubles) -> Floats:
        first = np.searchsorted(self._levels, values)
        middles = (self._below[first] + self._below[first + (self._levels[first] == values)]) / 2
        return np.where(np.isnan(values), NEUTRAL, middles / (self.mass or 1)).astype(np.float32)

    def scaled(self, values: Doubles) -> dict[Scale, Floats]:
        """Raw, the neutral value is the median."""
        raw = np.where(np.isnan(values), self._median, values).clip(-1e38, 1e38)
        return {"raw": raw.astype(np.float32), "rank": self.of(values)}


class WeightMaker:
    """Makes each kind of weights for one item index.

    An item's weights depend on its own facts, and on how those are spread over the catalogue. The
    spread is taken once, so that one item's weights can be worked out again on their own.
    """

    def __init__(self, index: ItemIndex) -> None:
        self._index, likes = index, index.popularity
        self._unpushed = self._is_unpushed(slice(None))
        self._prices = np.where(index.stray, np.nan, index.values)
        self._price_ranks, self._drift = Percentiles(self._prices, likes), 0.0
        self._solved = np.pad(
            index.model.coverage_weights, (0, len(index) - len(index.model.item_ids))
        )
        items = np.bincount(likes[: len(index.item_ids)])
        pushed = np.bincount(likes[~self._unpushed], minlength=len(items))
        self._rarity, self._rarity_if_pushed = _rarity(items), _rarity(pushed)
        self._pushed_mass = float(pushed @ np.arange(1, len(items) + 1))

        # Likes go on after training, so the tables by likes reach well past the bestseller's.
        log_likes = np.log1p(np.arange(4 * len(items) + 10_000), dtype=np.float32)
        from_top = np.cumsum(items[::-1])
        hundredth = len(from_top) - 1 - np.searchsorted(from_top, min(GAP_DEPTH, len(index)))
        gap = np.float32(log_likes[len(from_top) - 1] - log_likes[hundredth] or 1)
        self._by_likes: dict[Scale, Floats] = {"raw": log_likes, "rank": log_likes / gap}
        # Against `popularity`, log likes would hold the bestsellers and then let go all at once.
        # A parabola has the same order, and its peak slides to the tail as alpha rises.
        found = np.flatnonzero(items)
        within = np.interp(np.arange(len(log_likes)), found, 3 * (1 - self._rarity[found] ** 2))
        self._sliding = (within + (log_likes - log_likes[found[-1]]).clip(0)).astype(np.float32)

    @property
    def outdated(self) -> bool:
        """Whether items have changed so much that the spread should be taken again."""
        return self._drift > (_MOST_DRIFT if len(self._index) > QUICKLY_MADE else 0)

    def built_in(self) -> dict[str, Scaled]:
        made = {name: self._scaled(by_scale) for name, by_scale in self._of(slice(None)).items()}
        made["popularity"]["rank"] = made["popularity"]["rank"]._replace(by_likes=self._sliding)
        made["coverage"] = {
            s: w._replace(easing=coverage_easing) for s, w in made["coverage"].items()
        }
        return dict(made)

    def given(self, values: Doubles) -> Scaled:
        """An upload. It has no value for a spare row, which gets 0 as an item that it omits."""
        ranks = Percentiles(values, self._index.popularity[: len(values)])
        return self._scaled(ranks.scaled(np.pad(values, (0, len(self._index) - len(values)))))

    def refresh(self, weights: Mapping[str, Scaled], rows: Rows) -> None:
        """Change the built-in weights in place, after these rows of the index were restocked."""
        for name, by_scale in self._of(rows).items():
            for scale, values in by_scale.items():
                weights[name][scale].values[rows] = values
                refresh_extremes(weights[name][scale].extremes, weights[name][scale].values, rows)
        index, mass = self._index, self._index.popularity[rows] + 1
        prices, unpushed = (
            np.where(index.stray[rows], np.nan, index.values[rows]),
            self._is_unpushed(rows),
        )
        repriced = ~np.isclose(prices, self._prices[rows], 0, 0, equal_nan=True)
        self._drift += mass[repriced].sum() / (self._price_ranks.mass or 1)
        self._drift += mass[unpushed != self._unpushed[rows]].sum() / (self._pushed_mass or 1)
        self._prices[rows], self._unpushed[rows] = prices, unpushed

    def _of(self, rows: Rows | slice) -> dict[str, dict[Scale, Floats]]:
        index, prices = self._index, self._price_ranks
        # The coverage weights were solved on the rank scale, as pushes up from 0.
        coverage = self._solved[rows] * ~self._is_unpushed(rows)
        return {
            "popularity": self._popularity(rows),
            "coverage": {"raw": coverage, "rank": coverage},
            "value": prices.scaled(np.where(index.stray[rows], prices.lowest, index.values[rows])),
        }

    def _is_unpushed(self, rows: Rows | slice) -> Flags:
        unpushed: Flags = (self._index.segments[rows] == DISTANT) | self._index.dead_stock[rows]
        return unpushed

    def _popularity(self, rows: Rows | slice) -> dict[Scale, Floats]:
        """1 / log(popularity): Eq. 1 of Abdollahpouri, Burke and Mobasher."""
        index, least = self._index, self._index.model.min_likes
        likes, stray = index.popularity[rows], index.stray[rows]
        # For a bestseller that has gone stale, the neutral weight would itself be a push.
        no_push = np.minimum(self._rarity[likes], NEUTRAL)
        ranks = np.where(self._is_unpushed(rows), no_push, self._rarity_if_pushed[likes])
        ranks[likes < least], ranks[stray] = NEUTRAL, 0
        raw = 1 / np.log(np.maximum(np.where(stray, len(self._rarity) - 1, likes), least))
        return {"raw": raw.astype(np.float32), "rank": ranks.astype(np.float32)}

    def _scaled(self, by_scale: Mapping[Scale, Floats]) -> dict[Scale, Weights]:
        return {s: Weights.of(values, self._by_likes[s]) for s, values in by_scale.items()}


def _rarity(items: Counts) -> Doubles:
    """By number of likes: the mid-rank among these items, with the fewest likes highest."""
    mass = items * np.arange(1, len(items) + 1)
    return np.asarray((np.cumsum(mass[::-1])[::-1] - mass / 2) / (mass.sum() or 1), np.float64)


def coverage_easing(alpha: float) -> float:
    """Past alpha = 0.5, where they were solved, the coverage weights would soon swamp every list.

    >>> coverage_easing(0.5), round(coverage_easing(0.75), 2)
    (1.0, 0.46)
    """
    return float(max(((1 - alpha) / alpha) ** 0.7, 0.05)) if alpha > 0.5 else 1.0
