"""How live counts are filed: by period, by the labels of the list, and by item.

Periods come at four resolutions, and times and spans are in milliseconds. Labels are capped, so
that no caller can make them many. A tally takes three or four bytes for each item that it counts.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Rows

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
ALPHA_STEPS = 20
MONEY_UNIT = 10_000  # Tallies hold whole numbers, so money is kept to four decimal places.
MAX_TAGS = 50
MAX_COMBINATIONS = 200
OTHER = "(other)"
"""Stands for a name past a cap. It is no slug, so no caller can send it."""

_TYPES = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}


class Level(NamedTuple):
    span: int
    longest_window: int

    def start_of(self, time: int) -> int:
        return time - time % self.span

    def keeps(self, start: int, now: int) -> bool:
        return start >= self.oldest_kept(now)

    def oldest_kept(self, now: int) -> int:
        """A minute more than any window needs, since replicas' clocks differ a little."""
        return self.start_of(now - self.longest_window - MINUTE)


LEVELS = FINEST, MINUTES, HOURS, DAYS = (
    Level(5 * SECOND, 5 * MINUTE),
    Level(MINUTE, 90 * MINUTE),
    Level(HOUR, 3 * DAY),
    Level(DAY, 30 * DAY),
)


def level_for(window: int) -> Level:
    return next(level for level in LEVELS if window <= level.longest_window)


def window_start(window: timedelta, now: int) -> tuple[Level, int]:
    """The level that a window reads, and the start of its first period."""
    length = window // timedelta(milliseconds=1)
    level = level_for(length)
    return level, level.start_of(now - length)


def coarsened(time: int, now: int) -> int:
    """The start of the shortest period in which a window could still tell this time apart.

    >>> coarsened(67 * SECOND, now=2 * MINUTE), coarsened(67 * SECOND, now=HOUR)
    (65000, 60000)
    """
    return next((level for level in LEVELS if level.keeps(time, now)), DAYS).start_of(time)


class Labels(NamedTuple):
    model_version: int
    alpha_step: int
    weights: str
    tag: str  # "" for none.


def alpha_step(alpha: float) -> int:
    return round(alpha * ALPHA_STEPS)


class LabelCaps:
    """Admits new labels while there is room. A list past a cap is still served and counted."""

    def __init__(self, in_use: Iterable[Labels] = ()) -> None:
        # Versions do not count: only an admin makes them, and a new one must always fit.
        self._combinations = {labels[1:] for labels in in_use}
        self._tags = {tag for _, _, tag in self._combinations} - {"", OTHER}

    def __contains__(self, labels: Labels) -> bool:
        return labels.weights == OTHER or labels[1:] in self._combinations

    def admit(self, labels: Labels) -> Labels:
        if labels.tag and labels.tag not in self._tags and len(self._tags) >= MAX_TAGS:
            labels = labels._replace(tag=OTHER)
        if labels[1:] not in self._combinations and len(self._combinations) >= MAX_COMBINATIONS:
            return labels._replace(weights=OTHER, tag=OTHER)
        self._combinations.add(labels[1:])
        if labels.tag not in ("", OTHER):
            self._tags.add(labels.tag)
        return labels


class Tally(NamedTuple):
    """`packed` holds two byte widths, the gaps between the sorted keys, then the counts."""

    packed: bytes
    lists: int = 0
    fallbacks: int = 0


def pack_keys(keys: Rows) -> bytes:
    """Count each key once for each time that it occurs.

    >>> unpack(pack_keys(np.array([9, 4, 9])))
    (array([4, 9]), array([1, 2]))
    """
    return _pack(*np.unique(keys, return_counts=True))


def pack_sums(keys: Counts, amounts: Counts) -> bytes:
    """Add up the amounts of each key.

    >>> unpack(pack_sums(np.array([9, 4, 9]), np.array([1, 2, 3])))
    (array([4, 9]), array([2, 4]))
    """
    order = np.argsort(keys, kind="stable")  # Quick on runs that are sorted already.
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return _pack(keys[order[first]], np.add.reduceat(amounts[order], first))


def unpack(packed: bytes) -> tuple[Counts, Counts]:
    """The keys, in order, and their counts."""
    gap_width, count_width = packed[:2]
    length = (len(packed) - 2) // (gap_width + count_width)
    gaps = np.frombuffer(packed, _TYPES[gap_width], length, 2)
    counts = np.frombuffer(packed, _TYPES[count_width], length, 2 + gaps.nbytes)
    return gaps.astype(np.int64).cumsum(), counts.astype(np.int64)


def merge(tallies: Sequence[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    packed, lists, fallbacks = zip(*tallies, strict=True)
    keys, counts = map(np.concatenate, zip(*map(unpack, packed), strict=True))
    return Tally(pack_sums(keys, counts), sum(lists), sum(fallbacks))


def _pack(keys: Counts | Rows, counts: Counts) -> bytes:
    columns = np.diff(keys, prepend=0), counts
    widths = [np.min_scalar_type(column.max(initial=0)).itemsize for column in columns]
    packed = (c.astype(_TYPES[width]).tobytes() for c, width in zip(columns, widths, strict=True))
    return bytes(widths) + b"".join(packed)
