"""Moves a placement's alpha so that a given share of its slots comes from outside the head.

It is an integral controller that steps after each list, so the share's error over any run of lists
is only alpha's net movement, divided by the gain and their number. Each worker holds the share in
its own traffic. The total then holds too, and no delay between replicas can make it swing.

Personal lists and strangers' lists each have an alpha, because they answer to it very differently.
So both get the tail, and a change in their mix disturbs nothing.
"""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairtail.data.segments import HEAD, Segments

MAX_ALPHA = 0.95  # At 1, relevance would count for nothing.
REMEMBERED_LISTS = 1000
_GAIN = 0.01
_FIRST_GAIN = 0.1


class Served(NamedTuple):
    """Sums over some lists."""

    lists: float = 0
    slots: float = 0
    tail_slots: float = 0
    alpha: float = 0

    def plus(self, other: Served, kept: float = 1) -> Served:
        return Served(*(kept * mine + theirs for mine, theirs in zip(self, other, strict=True)))


class TailTarget:
    def __init__(self, share: float, alphas: Sequence[float]) -> None:
        """`alphas` are where to start: for strangers, then for personal lists."""
        self.share = share
        self._alphas = [_bounded(alpha) for alpha in alphas]
        self._lists = [0, 0]
        self._usual_slots = 0.0
        self._unstored = Served()
        self._lock = threading.Lock()

    def alpha_for(self, *, personal: bool) -> float:
        return round(self._alphas[personal], 2)

    def steer(self, segments: Segments, *, personal: bool) -> None:
        """Take in one list that was served."""
        if not (slots := len(segments)):
            return
        tail_slots = int(np.count_nonzero(segments != HEAD))
        with self._lock:
            alphas = self._alphas
            served = Served(1, slots, tail_slots, alphas[personal])
            self._unstored = self._unstored.plus(served)
            self._lists[personal] += 1
            self._usual_slots += (slots - self._usual_slots) / min(sum(self._lists), 100)
            gain = max(_GAIN, _FIRST_GAIN / (1 + self._lists[personal] / 20))
            wanted = alphas[personal] + gain * (self.share * slots - tail_slots) / self._usual_slots
            alphas[personal] = _bounded(wanted)
            # What one kind of list cannot make up for, the other does.
            alphas[not personal] = _bounded(alphas[not personal] + wanted - alphas[personal])

    @property
    def has_news(self) -> bool:
        return self._unstored.lists > 0

    def added_to(self, stored: Mapping[str, Any] | None) -> dict[str, Any]:
        """What all the workers have stored, with this one's latest lists. Older ones fade."""
        with self._lock:
            fresh, self._unstored = self._unstored, Served()
        before = Served(*stored["served"]) if stored else Served()
        served = before.plus(fresh, kept=float(np.exp(-fresh.lists / REMEMBERED_LISTS)))
        return {"alphas": list(self._alphas), "served": list(served)}


def _bounded(alpha: float) -> float:
    return min(max(alpha, 0.0), MAX_ALPHA)
