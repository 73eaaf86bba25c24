"""A simulated shop, whose shoppers' true tastes are known.

Its past is biased as a real shop's is: some items were seen far more than others, partly because
they are better and partly by luck.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fairtail.arrays import Doubles
from fairtail_service.demo.products import CATEGORIES, RANGES, make_products

_USUAL_LIKES = 18
_LOOKS_AT_NEXT = 0.85
_CLICKS_IF_KEEN = 0.6
_BUYS_IF_CLICKED = 0.3


class SimulatedShop:
    """Shoppers are numbered from 0. Those past `shoppers` have no past, and reuse the tastes."""

    def __init__(self, shoppers: int, items: int, seed: int = 0) -> None:
        self.shoppers = shoppers
        self.rng = rng = np.random.default_rng(seed)
        stock, categories, ranges = zip(*make_products(items, rng), strict=True)
        self.catalogue = {f"sku-{1000 + row}": item for row, item in enumerate(stock)}
        self._rows = {item_id: row for row, item_id in enumerate(self.catalogue)}

        quality = rng.normal(size=items)
        appeal = (
            4.0 * self._favourites(len(CATEGORIES))[:, categories]
            + 3.0 * self._favourites(len(RANGES))[:, ranges]
            + 0.4 * rng.normal(size=(shoppers, 4)) @ rng.normal(size=(4, items))
            + 0.7 * quality
        )
        self._interest: Doubles = 1 / (1 + np.exp(7.5 - appeal))
        self._visibility = np.exp(0.4 * quality + 0.6 * rng.normal(size=items))

    def past_likes(self) -> list[tuple[str, str]]:
        """Pairs of user id and item id."""
        item_ids = list(self.catalogue)
        likes = []
        for shopper in range(self.shoppers):
            odds = self._interest[shopper] * self._visibility
            count = min(int(_USUAL_LIKES * self.rng.lognormal(0, 0.5)) + 1, len(odds) // 4)
            rows = self.rng.choice(len(odds), count, replace=False, p=odds / odds.sum())
            likes += [(user_id(shopper), item_ids[row]) for row in rows]
        return likes

    def clicks(self, shopper: int, listed: Sequence[str]) -> list[str]:
        """A shopper looks less at each next slot, and clicks by taste alone, never popularity."""
        interest = self._interest[shopper % self.shoppers, [self._rows[item] for item in listed]]
        chance = _CLICKS_IF_KEEN * interest * _LOOKS_AT_NEXT ** np.arange(len(listed))
        return list(compress(listed, self.rng.random(len(listed)) < chance))

    def purchases(self, clicked: Sequence[str]) -> list[str]:
        return list(compress(clicked, self.rng.random(len(clicked)) < _BUYS_IF_CLICKED))

    def _favourites(self, kinds: int) -> Doubles:
        """For each shopper, 1 for their favourite kind, and less for the others."""
        liking = self.rng.dirichlet(np.full(kinds, 0.3), self.shoppers)
        scaled: Doubles = np.sqrt(liking / liking.max(axis=1, keepdims=True))
        return scaled


def user_id(shopper: int) -> str:
    return f"shopper-{shopper}"
