"""What each user likes and has seen: the stored events as arrays, and later ones on top."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from math import nan
from typing import Any

import numpy as np

from fairtail.arrays import Counts, Flags
from fairtail.data.events import Events
from fairtail.data.interactions import Interactions
from fairtail.data.likes import History, LikeRule, Signals, summarise

FRESH_EVENTS = 1_000_000
_MERGED_USERS = 50_000
_FIELDS = 5  # Of a fresh event: item, type, time, rating, quantity.


class Histories:
    """By user key and in item keys, so that they outlast a model. One thread adds; any may read."""

    def __init__(self, events: Events, item_keys: Mapping[str, int], rule: LikeRule) -> None:
        self.rule = rule
        keys = np.array([item_keys[item_id] for item_id in events.item_ids], np.int32)
        # In keys from the start, so that likes of one instant keep their order after a fresh event.
        stored = Interactions.from_events(replace(events, item=keys[events.item]), rule)
        self._pairs = stored.pairs
        # All users' histories end to end, so that one user's is three slices.
        self._joined = rule.history(self._pairs)
        users = np.array(events.user_ids, np.int64)
        self._spans = np.zeros((users.max(initial=0) + 1, 6), np.int64)
        self._spans[users] = np.hstack(
            [
                _spans(stored.starts),
                _spans(_starts_among(stored.liked, stored.starts)),
                _spans(_starts_among(stored.pairs.seen, stored.starts)),
            ]
        )

        self._room = max(FRESH_EVENTS, len(events) // 2)
        self._fresh: defaultdict[int, array[float]] = defaultdict(lambda: array("d"))
        self._types: defaultdict[str, int] = defaultdict(count().__next__)
        self._merged: dict[int, tuple[int, History]] = {}

    @property
    def overgrown(self) -> bool:
        """Whether it is time to load afresh, which packs the fresh events away."""
        return self._room < 0

    def add(self, events: Sequence[Sequence[Any]]) -> None:
        """Take the rows of an "events" change. They are only merged when their user asks."""
        for user, item, time, kind, rating, quantity in events:
            self._fresh[user].extend(
                (item, self._types[kind], time, rating or 0, nan if quantity is None else quantity)
            )
        self._room -= len(events)

    def size(self, user: int) -> int:
        """How many entries `of` may have to go through."""
        start, stop, *_ = self._spans_of(user)
        return stop - start + len(self._fresh.get(user, ())) // _FIELDS

    def of(self, user: int) -> History:
        start, stop, first_like, last_like, first_seen, last_seen = self._spans_of(user)
        fresh = self._fresh.get(user)
        if fresh is None:
            liked, strength, seen = self._joined
            likes = slice(first_like, last_like)
            return History(liked[likes], strength[likes], seen[first_seen:last_seen])
        merged = self._merged.get(user)
        if merged is None or merged[0] != len(fresh):
            if len(self._merged) >= _MERGED_USERS:
                self._merged = {}
            fresh = fresh[:]  # The original may grow meanwhile.
            signals = Signals.join([self._pairs.take(slice(start, stop)), self._signals(fresh)])
            _, summaries = summarise(np.zeros(len(signals.item), np.int32), signals, 1)
            merged = self._merged[user] = len(fresh), self.rule.history(summaries)
        return merged[1]

    def _spans_of(self, user: int) -> list[int]:
        # No user has the key 0, so its spans are empty.
        spans: list[int] = self._spans[user if user < len(self._spans) else 0].tolist()
        return spans

    def _signals(self, fresh: Iterable[float]) -> Signals:
        item, kind, time, rating, quantity = np.asarray(fresh).reshape(-1, _FIELDS).T
        events = Events(
            user_ids=(),
            item_ids=(),
            type_names=list(self._types),
            user=np.zeros(len(item), np.int32),
            item=item.astype(np.int32),
            type=kind.astype(np.int32),
            time=time.astype(np.int64),
            rating=rating.astype(np.float32),
            quantity=quantity.astype(np.float32),
        )
        return self.rule.signals(events)


def _starts_among(kept: Flags, starts: Counts) -> Counts:
    among: Counts = np.concatenate([[0], np.cumsum(kept)])[starts]
    return among


def _spans(starts: Counts) -> Counts:
    return np.column_stack([starts[:-1], starts[1:]])
