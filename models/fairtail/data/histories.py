"""Every user's history, kept up to date as events arrive. The service and the replay share it."""

import numpy as np

from fairtail.arrays import Counts, Rows
from fairtail.compute import kernel
from fairtail.data.feedback import FEEDBACK, NO_HISTORY, Feedback, absorb, start_record
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import Signals
from fairtail.data.trends import Votes

LEAST_OVERGROWTH = 2_000_000  # Records.


class Histories:
    """The loaded histories lie end to end. One that changes moves to an annex, with room to grow.

    Use it from one thread. What it gives out are copies.
    """

    def __init__(self, loaded: Interactions) -> None:
        self._loaded, self._annex, self._annex_used = loaded.pairs, NO_HISTORY, 0
        # For each user: start, length, and room in the annex, or 0 while they are not there.
        self._spans = np.zeros((loaded.shape[0], 3), np.int64)
        self._spans[:, 0], self._spans[:, 1] = loaded.starts[:-1], np.diff(loaded.starts)

    @property
    def overgrown(self) -> bool:
        """Whether to load afresh would free much memory."""
        return self._annex_used > max(2 * len(self._loaded), LEAST_OVERGROWTH)

    def of(self, user: int, rows: Rows) -> Feedback:
        """Under the items' `rows`. An item that has -1 there, or lies past its end, is left out."""
        return _copy(self._loaded, self._annex, self._spans, user, rows)

    def sample(self, most: int) -> Counts:
        """Users with a history, spread evenly over all of them."""
        users = np.flatnonzero(self._spans[:, 1])
        return users[:: len(users) // most + 1]

    def add(
        self, user: Rows, item: Rows, time: Counts, shop_time: Counts, signals: Signals
    ) -> Votes:
        """Gives two votes for each event: the one that it takes back, and the one that it casts."""
        self._make_room(user)
        votes = Votes(np.repeat(item, 2), *(np.zeros(2 * len(item), t) for t in (int, np.int8)))
        _add(self._annex, self._spans, user, item, time, shop_time, signals, votes)
        return votes

    def remove(self, user: int) -> Votes:
        """Forget a user, and give the votes that go with them."""
        history = NO_HISTORY
        if user < len(self._spans):
            history = _history(self._loaded, self._annex, self._spans, user)
            self._spans[user] = 0
        likes = history[history["strength"] > 0]
        history[:] = 0
        signs = np.full(len(likes), -1, np.int8)
        return Votes(np.array(likes["item"]), np.array(likes["liked_at"]), signs)

    def _make_room(self, user: Rows) -> None:
        users, events = np.unique(user, return_counts=True)
        if len(users) and users[-1] >= len(self._spans):
            self._spans = np.pad(
                self._spans, ((0, users[-1] * 5 // 4 + 1 - len(self._spans)), (0, 0))
            )
        _, length, room = self._spans[users].T
        moving = length + events > room
        rooms = (length + events)[moving] * 3 // 2
        used = self._annex_used + int(rooms.sum())
        if used > len(self._annex):
            annex = np.empty(2 * used, FEEDBACK)
            annex.view(np.uint8)[: self._annex.nbytes] = self._annex.view(np.uint8)
            self._annex = annex
        _move(self._loaded, self._annex, self._spans, users[moving], rooms, self._annex_used)
        self._annex_used = used


@kernel
def _history(loaded: Feedback, annex: Feedback, spans: Counts, user: int) -> Feedback:
    start, length, room = spans[user]
    return (annex if room else loaded)[start : start + length]


@kernel
def _copy(loaded: Feedback, annex: Feedback, spans: Counts, user: int, rows: Rows) -> Feedback:
    history = _history(loaded, annex, spans, user) if user < len(spans) else loaded[:0]
    copy, kept = np.empty(len(history), history.dtype), 0
    for record in history:
        if record["item"] < len(rows) and rows[record["item"]] >= 0:
            copy[kept] = record
            copy[kept]["item"] = rows[record["item"]]
            kept += 1
    return copy[:kept]


@kernel
def _move(
    loaded: Feedback, annex: Feedback, spans: Counts, users: Rows, rooms: Counts, start: int
) -> None:
    for at, user in enumerate(users):
        history = _history(loaded, annex, spans, user)
        for place in range(len(history)):
            annex[start + place] = history[place]
        spans[user, 0], spans[user, 2] = start, rooms[at]
        start += rooms[at]


@kernel
def _add(
    annex: Feedback,
    spans: Counts,
    user: Rows,
    item: Rows,
    time: Counts,
    shop_time: Counts,
    signals: Signals,
    votes: Votes,
) -> None:
    effect, weight, units, amount, rating, seen = signals
    record = np.empty(1, annex.dtype)
    for at in range(len(user)):
        start, length, _ = spans[user[at]]
        place, last = start + length - 1, start + length - 1
        while place >= start and annex[place]["item"] != item[at]:
            place -= 1
        if place < start:
            place = last = last + 1
            spans[user[at], 1] += 1
            start_record(annex[place], item[at])
        record[0] = annex[place]
        votes.time[2 * at], votes.sign[2 * at] = (
            record[0]["liked_at"],
            -int(record[0]["strength"] > 0),
        )
        signal = effect[at], weight[at], units[at], amount[at], rating[at], seen[at]
        absorb(record[0], signal, time[at], shop_time[at])
        votes.time[2 * at + 1], votes.sign[2 * at + 1] = (
            record[0]["liked_at"],
            record[0]["strength"] > 0,
        )

        key = record[0]["liked_at"], item[at]
        while place > start and (annex[place - 1]["liked_at"], annex[place - 1]["item"]) > key:
            annex[place] = annex[place - 1]
            place -= 1
        while place < last and (annex[place + 1]["liked_at"], annex[place + 1]["item"]) < key:
            annex[place] = annex[place + 1]
            place += 1
        annex[place] = record[0]
