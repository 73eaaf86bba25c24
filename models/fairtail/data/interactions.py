"""Every user's feedback: the input of every trainer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Flags, Rows
from fairtail.data.clock import Clock
from fairtail.data.events import NO_TIME, Events
from fairtail.data.feedback import Feedback, summarise
from fairtail.data.like_rule import LikeRule


@dataclass(frozen=True)
class Interactions:
    """One *pair* for each user and item with any event, grouped by user, oldest like first."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    starts: Counts  # User u's pairs lie from starts[u] to starts[u + 1].
    pairs: Feedback
    rule: LikeRule
    now: int  # The shop time of the latest event.

    @classmethod
    def from_events(
        cls, events: Events, rule: LikeRule, clock: Clock | Counts | None = None
    ) -> Self:
        """`clock` moves on to their times. If it has seen later events, give their shop times."""
        clock = Clock() if clock is None else clock
        with ThreadPoolExecutor(1) as aside:
            signals = aside.submit(rule.read_events, events)
            shop_time = clock.read(events.time) if isinstance(clock, Clock) else clock
        columns = events.user, events.item, events.time, shop_time
        starts, pairs = summarise(*columns, signals.result(), len(events.user_ids))
        now = int(shop_time.max(initial=NO_TIME))
        return cls(events.user_ids, events.item_ids, starts, pairs, rule, now)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    @cached_property
    def user(self) -> Rows:
        """The user of each pair."""
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.starts))

    @cached_property
    def item(self) -> Rows:
        return np.array(self.pairs["item"], np.int32)

    @cached_property
    def liked(self) -> Flags:
        return np.asarray(self.pairs["strength"], np.float32) > 0

    @cached_property
    def likes(self) -> csr_array:
        """Users by items, with sorted indices, holding the strengths over their mean."""
        strength = self.pairs["strength"][self.liked]
        cells = self.user[self.liked], self.item[self.liked]
        scaled = strength / strength.mean(dtype=np.float64) if len(strength) else strength
        return csr_array((scaled.astype(np.float32), cells), shape=self.shape)

    @cached_property
    def likes_per_user(self) -> Counts:
        return np.bincount(self.user[self.liked], minlength=self.shape[0])

    @cached_property
    def popularity(self) -> Counts:
        """The number of distinct users who like each item."""
        return np.bincount(self.item[self.liked], minlength=self.shape[1])

    def history(self, user_row: int) -> Feedback:
        return self.pairs[self.starts[user_row] : self.starts[user_row + 1]]

    def select(self, keep: Flags) -> Self:
        """Some of the pairs, under the same rows. This is how data is split at random."""
        starts = np.concatenate([[0], np.cumsum(keep)])[self.starts]
        return replace(self, starts=starts, pairs=self.pairs[keep])

    def joined(self, other: Self, *, as_likes: bool = True) -> Self:
        """With the pairs of another part of a split: as they are, or only as seen."""
        pairs = np.concatenate([self.pairs, other.pairs])
        if not as_likes:
            pairs["strength"][len(self.pairs) :] = 0
        user = np.concatenate([self.user, other.user])
        order = np.lexsort((pairs["item"], pairs["liked_at"], user))
        return replace(self, starts=self.starts + other.starts, pairs=pairs[order])

    def compact(self) -> Self:
        """The same pairs, with no row for a user or an item that has none."""
        users, pairs = np.flatnonzero(np.diff(self.starts)), self.pairs.copy()
        items, pairs["item"] = np.unique(self.item, return_inverse=True)
        return replace(
            self,
            user_ids=[self.user_ids[row] for row in users.tolist()],
            item_ids=[self.item_ids[row] for row in items],
            starts=np.append(self.starts[users], self.starts[-1]),
            pairs=pairs,
        )


def density(likes: csr_array) -> float:
    """The share of all users and items that are likes."""
    return float(likes.nnz / (likes.shape[0] * likes.shape[1]))
