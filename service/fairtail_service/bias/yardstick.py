"""What live counts are measured against: the live model's items, popularity and segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags, Rows
from fairtail.data.catalogue import Item
from fairtail.data.segments import DISTANT, Segments
from fairtail.metrics import bias
from fairtail_service.state.live import Live

MIN_INTERACTIONS = 100


@dataclass(frozen=True)
class Yardstick:
    """Arrays follow the shelf's rows, then have one more for items that are not on the shelf."""

    item_ids: Sequence[str]
    items: Sequence[Item]
    rows_by_key: Rows
    popularity: Counts
    segments: Segments
    available: Flags
    gamma: float

    @cached_property
    def likes(self) -> Counts:
        """Popularity, but 0 for an unavailable item: it cannot win, so nothing is due to it."""
        return self.popularity * self.available

    @cached_property
    def fair_shares(self) -> Doubles:
        due = bias.due(self.likes, self.gamma)
        return due / (due.sum() or 1)

    @cached_property
    def values(self) -> Doubles | None:
        """None if the catalogue gives no item a value."""
        values = np.array([*(item.value for item in self.items), None], np.float64)
        return None if np.isnan(values).all() else np.nan_to_num(values)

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
        return Yardstick([], [], np.full(1, -1, np.int32), none, np.full(1, DISTANT), none > 0, 1)
    if live not in _by_live:
        shelf = live.ranker.shelf
        _by_live[live] = Yardstick(
            item_ids=shelf.item_ids,
            items=shelf.items,
            rows_by_key=live.rows_by_key,
            popularity=np.pad(shelf.popularity, (0, 1)),
            segments=np.pad(shelf.segments, (0, 1), constant_values=DISTANT),
            available=np.pad(shelf.available, (0, 1)),
            gamma=live.ranker.model.gamma,
        )
    return _by_live[live]
