"""The shop's own time, which is what the model means by "recent".

It is the time of the latest event, and not the wall's, so an old export behaves as a live shop
does. A gap with no event at all counts as a day at most.
"""

import numpy as np

from fairtail.arrays import Counts, Rows
from fairtail.data import fields
from fairtail.data.events import NO_TIME

HOUR, DAY = 3_600_000, 86_400_000

_LEAST_INSTANTS = 10
_LEAST_SPAN = HOUR // 6
_BULK_PAUSE = 2000
_BULK_OVERLAPS = 0.25


class Clock:
    """Turns real times into shop times, both in milliseconds.

    >>> clock = Clock()
    >>> (clock.read(np.array([0, 2, 2400]) * HOUR) // HOUR).tolist(), clock.now // HOUR
    ([0, 2, 26], 26)
    """

    def __init__(self) -> None:
        self.now = NO_TIME
        self.outdated = False  # A gap has since had events, so it would now be read otherwise.
        self._latest = NO_TIME
        self._gap_ends = np.empty(0)  # Both ends of each long gap, in real time.
        self._skipped = np.empty(0)  # The time that was skipped up to there.

    def read(self, times: Counts, *, arriving: bool = False) -> Counts:
        """Move on to the latest of these times, and give them as shop times.

        A time in the future counts as the present: the wall's for an event that is `arriving`, and
        otherwise that of the latest event which is not in the future.
        """
        dated = np.sort(times)
        dated = dated[np.searchsorted(dated, NO_TIME, "right") :]
        if not len(dated):
            return times
        wall = fields.now()
        past = int(np.searchsorted(dated, wall, "right"))
        if arriving:
            # Unless the shop lives in the future altogether, as one with made-up data can.
            horizon = wall if self._latest <= wall else self._latest + DAY
        else:
            horizon = dated[past - 1] if 2 * past >= len(dated) else dated[-1]
        if len(self._gap_ends):
            early, late = (np.searchsorted(self._gap_ends, dated + d) for d in (-HOUR, HOUR))
            self.outdated |= bool(np.any((early == late) & (early % 2 == 1)))
        self._advance(dated.clip(max=horizon, out=dated))
        return self._shop_times(times.clip(max=horizon))

    def _advance(self, dated: Counts) -> None:
        first = dated[0] if self._latest == NO_TIME else self._latest
        later = np.append(first, dated[np.searchsorted(dated, first, "right") :])
        gaps = np.flatnonzero(np.diff(later) > DAY)
        if len(gaps):
            skips = later[gaps + 1] - later[gaps] - DAY
            totals = self._skipped[-1:].sum() + np.cumsum(skips)
            self._gap_ends = np.append(self._gap_ends, np.c_[later[gaps], later[gaps + 1]])
            self._skipped = np.append(self._skipped, np.c_[totals - skips, totals])
        self._latest = int(later[-1])
        self.now = self._latest - int(self._skipped[-1:].sum())

    def _shop_times(self, times: Counts) -> Counts:
        if not len(self._gap_ends):
            return times
        return times - np.interp(times, self._gap_ends, self._skipped).astype(np.int64)


def times_are_useful(user: Rows, item: Rows, time: Counts) -> bool:
    """Not if most are missing or fall within minutes, or if they only say when rows were loaded.

    >>> user, item = np.divmod(np.arange(40), 5)
    >>> times_are_useful(user, item, np.arange(40) * HOUR)  # One user after another.
    False
    >>> times_are_useful(user, item, np.arange(40) * 7 % 40 * HOUR)
    True
    """
    dated = time != NO_TIME
    instants, counts = np.unique(time[dated], return_counts=True)
    if len(instants) < _LEAST_INSTANTS or 2 * (counts.sum() - counts.max()) < len(time):
        return False
    if np.ptp(np.quantile(time[dated], [0.05, 0.95])) < _LEAST_SPAN:
        return False
    return not any(_in_bulk(owner[dated], time[dated]) for owner in (user, item))


def _in_bulk(owner: Rows, time: Counts) -> bool:
    """Whether each owner's events come in one run, with no pause before the next owner's."""
    counts = np.bincount(owner)
    first, last = np.full(len(counts), -NO_TIME), np.full(len(counts), NO_TIME)
    np.minimum.at(first, owner, time)
    np.maximum.at(last, owner, time)
    order = np.lexsort((last, first))[: np.count_nonzero(counts)]
    first, last, counts = first[order], last[order], counts[order]
    pauses = first[1:] - last[:-1]
    # Some overlap is allowed for: users come back once the shop is live.
    if len(pauses) < 2 or np.mean(pauses < 0) > _BULK_OVERLAPS or np.median(counts) < 2:
        return False
    pace = np.median((last - first) / (counts - 1).clip(1))
    if not pace and np.median(np.diff(np.unique(time))) >= HOUR:
        return False  # Orders with only a date: those of one day have no pause between them.
    return bool(np.quantile(pauses, 0.75) <= max(2 * pace, _BULK_PAUSE))
