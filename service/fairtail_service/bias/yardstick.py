"""What live counts are measured against: the live model's items, popularity and segments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags, Rows
from fairtail.data.catalogue import Item
from fairtail.data.segments import DISTANT, Segments
from fairtail.metrics import bias
from fairtail.metrics.figures import ItemFacts
from fairtail_service.state.live import Live

MIN_INTERACTIONS = 100

IsTail = Callable[[Rows], Flags]
"""For each item key, whether the item is now outside the head: in the long or the distant tail."""


@dataclass(frozen=True)
class Yardstick:
    """Arrays follow the index's rows, then have one more for items that are not in it."""

    item_ids: Sequence[str]
    items: Sequence[Item]
    rows_by_key: Rows
    popularity: Counts
    demand: Counts
    segments: Segments
    values: Doubles  # NaN for none.
    available: Flags
    gamma: float
    restocks: int = 0

    @cached_property
    def likes(self) -> Counts:
        """Current demand, but 0 for an unavailable item: it cannot win, so it is due nothing."""
        return self.demand * self.available

    @cached_property
    def fair_shares(self) -> Doubles:
        due = bias.due(self.likes, self.gamma)
        return due / (due.sum() or 1)

    @cached_property
    def offered(self) -> ItemFacts:
        """The available items alone."""
        rows = self.available
        return ItemFacts(self.popularity[rows], self.segments[rows], self.values[rows], self.gamma)

    @cached_property
    def by_popularity(self) -> Counts:
        """The rows of the available items, most liked first."""
        rows = np.flatnonzero(self.available)
        return rows[np.argsort(-self.popularity[rows], kind="stable")]

    @cached_property
    def wins_for_di(self) -> int:
        """With fewer, noise alone gives a DI over 1, and a head-only system can beat a fair one.

        The floor falls with the square root of the wins, so this is its square at a single win.
        """
        one_win = np.zeros_like(self.likes)
        one_win[self.likes.argmax()] = 1
        floor = bias.deviation_floor(one_win, self.likes, self.gamma) or 0
        return max(MIN_INTERACTIONS, int(np.ceil(floor**2)))


_by_live: WeakKeyDictionary[Live, Yardstick] = WeakKeyDictionary()


def yardstick_of(live: Live | None) -> Yardstick:
    if live is None:
        none = np.zeros(1, np.int64)
        by_item = none, none, np.full(1, DISTANT), np.full(1, np.nan), none > 0
        return Yardstick([], [], np.full(1, -1, np.int32), *by_item, 1)
    if live not in _by_live or _by_live[live].restocks != live.restocks:
        index = live.ranker.index
        _by_live[live] = Yardstick(
            item_ids=index.item_ids,
            items=index.items,
            rows_by_key=live.rows_by_key,
            popularity=np.pad(index.popularity, (0, 1)),
            demand=np.pad(index.demand, (0, 1)),
            values=np.append(index.values, np.nan),
            segments=np.pad(index.segments, (0, 1), constant_values=DISTANT),
            available=np.pad(index.available, (0, 1)),
            gamma=live.ranker.model.gamma,
            restocks=live.restocks,
        )
    return _by_live[live]
