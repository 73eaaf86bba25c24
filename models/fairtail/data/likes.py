"""What counts as a like, and what counts as seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from fairtail.arrays import Counts, Flags, Floats, Rows
from fairtail.data.events import NO_TIME, Events
from fairtail.settings import TrainSettings

DEFAULT_TYPE_WEIGHTS = {
    **dict.fromkeys(["purchase", "buy", "order"], 3.0),
    **dict.fromkeys(["cart", "add_to_cart", "addtocart"], 2.0),
    "view": 1.0,
    **dict.fromkeys(["return", "refund", "dislike", "impression"], 0.0),
}


class Signals(NamedTuple):
    """What events say about items, one entry each.

    The summary of a user's events on one item is itself a signal. So fresh events can be appended
    to summaries and summarised again, with the result that all the raw events would have given.
    """

    item: Rows
    time: Counts  # In a summary: of the latest rating or, with none, of the latest event.
    weight: Floats  # The type's weight; 0 for a return.
    rating: Floats  # 0 for unrated.
    seen: Flags

    def take(self, which: slice | Flags | Counts) -> "Signals":
        return Signals(*(column[which] for column in self))  # type: ignore[arg-type]

    @staticmethod
    def join(parts: Sequence["Signals"]) -> "Signals":
        return Signals(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


class History(NamedTuple):
    """One person, as the ranker needs them."""

    liked: Rows  # Oldest first.
    strength: Floats  # One for each liked item.
    seen: Rows

    @classmethod
    def of_items(cls, rows: Rows) -> Self:
        """A session or a basket."""
        return cls(rows, np.ones(len(rows), np.float32), rows)


NO_HISTORY = History.of_items(np.empty(0, np.int32))


@dataclass(frozen=True)
class LikeRule:
    """Saved with each model, so that fresh events are read as its training events were."""

    min_rating: float | None = None  # None: every rating is a like.
    type_weights: Mapping[str, float] = field(default_factory=DEFAULT_TYPE_WEIGHTS.copy)
    seen_types: Sequence[str] | None = None  # None: every type but impression.

    @classmethod
    def for_events(cls, events: Events, settings: TrainSettings) -> Self:
        weights = {name.lower(): weight for name, weight in settings.type_weights.items()}
        seen_types = settings.seen_types and [name.lower() for name in settings.seen_types]
        min_rating = settings.min_rating
        if min_rating is None:
            min_rating = _above_the_middle(events.rating)
        return cls(min_rating, DEFAULT_TYPE_WEIGHTS | weights, seen_types)

    def type_weight(self, name: str) -> float:
        return self.type_weights.get(name, 1.0)

    def marks_seen(self, name: str) -> bool:
        return name != "impression" if self.seen_types is None else name in self.seen_types

    def signals(self, events: Events) -> Signals:
        weights = np.array([self.type_weight(name) for name in events.type_names], np.float32)
        seen = np.array([self.marks_seen(name) for name in events.type_names], np.bool_)
        weight = np.where(events.quantity <= 0, np.float32(0), weights[events.type])
        rating = np.nan_to_num(events.rating)
        return Signals(events.item, events.time, weight, rating, seen[events.type])

    def strength(self, signals: Signals) -> Floats:
        """How strong a like each signal is; 0 where it is none."""
        if self.min_rating is None:
            return signals.weight
        approved = (signals.rating == 0) | (signals.rating >= np.float32(self.min_rating))
        return np.where(approved, signals.weight, np.float32(0))

    def history(self, summaries: Signals) -> History:
        strength = self.strength(summaries)
        liked = strength > 0
        return History(summaries.item[liked], strength[liked], summaries.item[summaries.seen])


def _above_the_middle(ratings: Floats) -> float | None:
    """The first step past the middle of the scale: 4 of 1 to 5, and 3 of 0.5 to 5."""
    levels = np.unique(ratings[np.nan_to_num(ratings) != 0])
    if len(levels) < 2:
        return None
    return float(levels[levels > (float(levels[0]) + float(levels[-1])) / 2][0])


def summarise(user: Rows, signals: Signals, users: int) -> tuple[Counts, Signals]:
    """One signal for each user and item, grouped by user, oldest first, with each group's start."""
    pair = user.astype(np.int64) << 32 | signals.item
    order = np.argsort(pair)
    first = np.flatnonzero(np.diff(pair[order], prepend=-1))
    del pair
    owner = user[order[first]]
    summaries = signals.take(order)
    if len(first) < len(order):
        summaries = _merge_runs(summaries, first)
    starts = np.searchsorted(owner, np.arange(users + 1))
    return starts, summaries.take(np.lexsort((summaries.time, owner)))


def _merge_runs(signals: Signals, first: Counts) -> Signals:
    """A rating outranks no rating, then the later one wins. At one instant the higher wins, so
    that the order in which events were stored never matters.
    """
    lengths = np.diff(first, append=len(signals.item))
    rated = signals.rating != 0
    deciding = rated == np.repeat(np.maximum.reduceat(rated, first), lengths)
    time = np.maximum.reduceat(np.where(deciding, signals.time, NO_TIME), first)
    deciding &= signals.time == np.repeat(time, lengths)
    return Signals(
        item=signals.item[first],
        time=time,
        weight=np.maximum.reduceat(signals.weight, first),
        rating=np.maximum.reduceat(np.where(deciding, signals.rating, -np.inf), first),
        seen=np.maximum.reduceat(signals.seen, first),
    )
