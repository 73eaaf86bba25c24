"""What is popular now: each item's likes, decayed at several half-lives and kept up to the moment.

A user has one vote on an item, cast at the time of their latest like. So no one user can make a
trend, and a withdrawn like takes its vote with it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fairtail.arrays import Counts, Doubles, Floats, Rows
from fairtail.blocks import extremes_of, refresh_extremes
from fairtail.compute import kernel, kernel_in_place
from fairtail.data.clock import DAY, HOUR
from fairtail.data.events import NO_TIME
from fairtail.data.interactions import Interactions

HALF_LIVES = {"hours": 3 * HOUR, "days": 2 * DAY, "weeks": 20 * DAY, "months": 180 * DAY}
_RATES = np.array([*(1 / half_life for half_life in HALF_LIVES.values()), 0])
# Decay touches every item, so it goes in steps, of about 4% each.
_STEPS = np.array(list(HALF_LIVES.values())) // 18
_PRIOR_LIKES = 0.3


class Votes(NamedTuple):
    item: Rows
    time: Counts
    sign: NDArray[np.int8]  # -1 takes a vote back.

    @staticmethod
    def none() -> Votes:
        return Votes(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.int8))

    @staticmethod
    def join(parts: Sequence[Votes]) -> Votes:
        return Votes(*map(np.concatenate, zip(*parts, strict=True)))

    def between(self, start: int, stop: int) -> Votes:
        return Votes(self.item[start:stop], self.time[start:stop], self.sign[start:stop])


class Trends:
    """Changed in place by one thread, while any may read.

    >>> trends = Trends.undated(np.array([0, 7]))
    >>> trends.count(Votes(np.int32([0]), np.array([0]), np.int8([1])), now=2 * DAY)
    >>> trends.likes.tolist(), round(float(np.exp(trends.levels[1, 0])) - _PRIOR_LIKES, 3)
    ([1, 7], 0.5)
    """

    def __init__(self, counts: Doubles, now: int) -> None:
        self.now, self._steps = now, _steps_at(now)
        self.version = object()  # Another after each change.
        self._counts = counts  # A line for each half-life, and one that does not decay.
        self.likes: Rows = np.rint(counts[-1]).astype(np.int32)
        self.levels = _level(counts)  # What the model reads.
        self.extremes = np.array([extremes_of(line) for line in self.levels])

    @classmethod
    def undated(cls, likes: Counts) -> Self:
        counts = np.zeros((len(_RATES), len(likes)))
        counts[-1] = likes
        return cls(counts, NO_TIME)

    @classmethod
    def of(cls, data: Interactions) -> Self:
        counts = np.zeros((len(_RATES), data.shape[1]))
        time = np.array(data.pairs["liked_at"], np.int64)
        _add(counts, Votes(data.item, time, data.liked.view(np.int8)), _steps_at(data.now))
        return cls(counts, data.now)

    def take(self, items: Rows | Counts) -> Self:
        """A copy under other numbers: that of each item here, or -1 for one with no votes."""
        known = (items >= 0) & (items < len(self.likes))
        counts = np.zeros((len(_RATES), len(items)))
        counts[:, known] = self._counts[:, items[known]]
        return type(self)(counts, self.now)

    def count(self, votes: Votes, now: int) -> None:
        """Move on to `now`, and take in the votes. Those for an item of -1 are passed over."""
        before, self._steps, self.now = self._steps, _steps_at(now), now
        for line, span in enumerate((self._steps - before).tolist()):
            if span:
                self._counts[line] *= np.exp2(-_RATES[line] * span)
                self.levels[line] = _log(self._counts[line])
                self.extremes[line] = extremes_of(self.levels[line])
        _add(self._counts, votes, self._steps)
        self._refresh(votes.item)

    def adopt(self, item: int, source: Trends, theirs: int) -> None:
        """Take one item's votes from trends of the same moment, under another number."""
        if theirs < len(source.likes):
            self._counts[:, item] = source._counts[:, theirs]
            self._refresh(np.array([item], np.int32))

    def _refresh(self, changed: Rows) -> None:
        _refresh(self._counts, self.likes, self.levels, self.extremes, changed)
        self.version = object()


def current_demand(data: Interactions) -> Counts:
    """The likes, shared out again by how recent they are, so that last year's hit has few.

    The half-life is the time that the latest tenth of them took, and at least a week.
    """
    age = data.now - data.pairs["liked_at"][data.liked].astype(np.float64)
    weight = np.exp2(-(age - age.min()) / max(np.quantile(age, 0.1), 7 * DAY))
    demand = np.bincount(data.item[data.liked], weight / weight.mean(), data.shape[1])
    return np.rint(demand).astype(np.int64)


@kernel
def _steps_at(time: int) -> Counts:
    """For each half-life, the end of the step that this time is in."""
    steps: Counts = -(-time // _STEPS) * _STEPS
    return steps


def _level(counts: Doubles) -> Floats:
    """The logarithm of each count, and a last line that marks the items with no like."""
    return np.vstack([_log(counts), counts[-1] < 0.5], dtype=np.float32)


def _log(counts: Doubles) -> Floats:
    logs: Floats = np.log(counts.astype(np.float32) + np.float32(_PRIOR_LIKES))
    return logs


@kernel_in_place
def _refresh(counts: Doubles, likes: Rows, levels: Floats, extremes: Floats, changed: Rows) -> None:
    """What `Trends` works out from the counts, for these items alone."""
    for item in changed:
        if item >= 0:
            likes[item], levels[-1, item] = np.rint(counts[-1, item]), counts[-1, item] < 0.5
            for line in range(len(counts)):
                count = np.float32(counts[line, item])
                levels[line, item] = np.log(count + np.float32(_PRIOR_LIKES))
    for at in range(len(changed)):
        if changed[at] >= 0 and not (at and changed[at] == changed[at - 1]):
            for line in range(len(levels)):
                refresh_extremes(extremes[line], levels[line], changed[at : at + 1])


@kernel_in_place
def _add(counts: Doubles, votes: Votes, steps: Counts) -> None:
    items, times, signs = votes
    for at in range(len(items)):
        if items[at] >= 0 and signs[at]:
            for line in range(len(_RATES) - 1 if times[at] != NO_TIME else 0):
                worth = np.exp2(_RATES[line] * (times[at] - steps[line]))
                counts[line, items[at]] += signs[at] * worth
            counts[-1, items[at]] += signs[at]
