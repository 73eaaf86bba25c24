"""Who likes and has seen what: the input of every trainer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Flags, Floats, Rows
from fairtail.data.events import Events
from fairtail.data.likes import History, LikeRule, Signals, summarise


@dataclass(frozen=True)
class Interactions:
    """One *pair* for each user and item with any event, grouped by user, oldest first."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    starts: Counts  # User u's pairs lie from starts[u] to starts[u + 1].
    pairs: Signals
    rule: LikeRule

    @classmethod
    def from_events(cls, events: Events, rule: LikeRule) -> Self:
        starts, pairs = summarise(events.user, rule.signals(events), len(events.user_ids))
        return cls(events.user_ids, events.item_ids, starts, pairs, rule)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    @cached_property
    def user(self) -> Rows:
        """The user of each pair."""
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.starts))

    @cached_property
    def strength(self) -> Floats:
        """How strong a like each pair is; 0 where it is none."""
        return self.rule.strength(self.pairs)

    @cached_property
    def liked(self) -> Flags:
        return self.strength > 0

    @cached_property
    def likes(self) -> csr_array:
        """Users by items, with sorted indices, holding the strengths over their mean."""
        strength = self.strength[self.liked]
        cells = self.user[self.liked], self.pairs.item[self.liked]
        scaled = strength / strength.mean(dtype=np.float64) if len(strength) else strength
        return csr_array((scaled.astype(np.float32), cells), shape=self.shape)

    @cached_property
    def popularity(self) -> Counts:
        """The number of distinct users who like each item."""
        return np.bincount(self.pairs.item[self.liked], minlength=self.shape[1])

    def summaries(self, user_row: int) -> Signals:
        return self.pairs.take(slice(self.starts[user_row], self.starts[user_row + 1]))

    def history(self, user_row: int) -> History:
        return self.rule.history(self.summaries(user_row))

    def select(self, keep: Flags) -> Self:
        """Some of the pairs, under the same rows. This is how data is split."""
        starts = np.concatenate([[0], np.cumsum(keep)])[self.starts]
        return replace(self, starts=starts, pairs=self.pairs.take(keep))

    def compact(self) -> Self:
        """The same pairs, with no row for a user or an item that has none."""
        users = np.flatnonzero(np.diff(self.starts))
        items, item = np.unique(self.pairs.item, return_inverse=True)
        return replace(
            self,
            user_ids=[self.user_ids[row] for row in users.tolist()],
            item_ids=[self.item_ids[row] for row in items],
            starts=np.append(self.starts[users], self.starts[-1]),
            pairs=self.pairs._replace(item=item.astype(np.int32)),
        )
