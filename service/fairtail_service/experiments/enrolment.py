"""Gets what each arm has served and won, and who has joined it, into SQL exactly once."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sa

from fairtail.arrays import Rows
from fairtail_service.bias.counts import take_turn
from fairtail_service.bias.list_ids import ArmKey
from fairtail_service.bias.statistics import bucket_of
from fairtail_service.bias.wins import Win
from fairtail_service.bias.yardstick import IsTail
from fairtail_service.storage import locks
from fairtail_service.storage.database import Database, upsert
from fairtail_service.storage.experiments import COUNTED, arm_counts, running_experiments
from fairtail_service.storage.schema import now_ms
from fairtail_service.storage.user_traces import participants
from fairtail_service.storage.users import erased_until

_MOST_WAITING = 200_000  # In a long outage, further users join with their first list after it.
_COUNTED_AT_ONCE = 100

_Place = tuple[int, int, int]  # Experiment, arm and bucket.


def _no_counts() -> dict[_Place, list[int]]:
    return defaultdict(lambda: [0] * len(COUNTED))


@dataclass
class _Batch:
    counts: dict[_Place, list[int]] = field(default_factory=_no_counts)
    joined: dict[tuple[str, _Place], int] = field(default_factory=dict)  # The first list's time.
    time: int = 0
    uncounted: list[tuple[_Place, Rows]] = field(default_factory=list)  # Lists of item keys.

    def count(self, is_tail: IsTail) -> None:
        """Many lists together cost little more than one."""
        if self.uncounted:
            places, lists = zip(*self.uncounted, strict=True)
            lengths = np.array(list(map(len, lists)))
            line = np.arange(len(lists)).repeat(lengths)[is_tail(np.concatenate(lists))]
            tails = np.bincount(line, minlength=len(lists)).tolist()
            for place, length, tail in zip(places, lengths.tolist(), tails, strict=True):
                counts = self.counts[place]
                counts[:3] = counts[0] + 1, counts[1] + length, counts[2] + tail
            self.uncounted = []


class Enrolment:
    def __init__(self, database: Database, is_tail: IsTail) -> None:
        self._database = database
        self._is_tail = is_tail
        self._name = secrets.token_hex(8)
        self._open, self._open_lock = _Batch(), threading.Lock()
        self._closed, self._closed_lock = _Batch(), threading.Lock()

    def record(self, arm: ArmKey, user_id: str, item_keys: Rows) -> None:
        place = *arm, bucket_of(user_id)
        with self._open_lock:
            self._open.uncounted.append((place, item_keys))
            if len(self._open.uncounted) >= _COUNTED_AT_ONCE:
                self._open.count(self._is_tail)
            if len(self._open.joined) < _MOST_WAITING:
                self._open.joined.setdefault((user_id, place), now_ms())

    def flush(self) -> None:
        """If this fails nothing is lost, and the next call retries."""
        with self._closed_lock:
            self._write()
            time = max(now_ms(), self._closed.time + 1)
            with self._open_lock:
                self._closed, self._open = self._open, _Batch()
            self._closed.count(self._is_tail)
            self._closed.time = time
            self._write()

    def _write(self) -> None:
        """A commit can succeed though its answer is lost. Its retry then finds the turn taken."""
        if (batch := self._closed).counts:
            with self._database.write() as connection:
                locks.live_write(connection)  # So that no erasure or stop comes in between.
                if take_turn(connection, self._name, batch.time):
                    running = _add_counts(connection, batch.counts)
                    _join(connection, {k: t for k, t in batch.joined.items() if k[1] in running})
            self._closed = _Batch(time=batch.time)


def record_arm_wins(connection: sa.Connection, wins: Iterable[Win]) -> None:
    """Call this in the transaction that stores the events."""
    counts = _no_counts()
    for served, _ in wins:
        if served.arm:
            counts[*served.arm, served.bucket][COUNTED.index("wins")] += 1
    if counts:
        _add_counts(connection, counts)


def _add_counts(connection: sa.Connection, counts: Mapping[_Place, list[int]]) -> set[_Place]:
    """Gives the places that it took: those of experiments that are still running."""
    running = {experiment.key for experiment in running_experiments(connection)}
    places = {place for place in counts if place[0] in running}
    if places:
        names, insert = arm_counts.c.keys(), upsert(connection, arm_counts)
        sums = {name: arm_counts.c[name] + insert.excluded[name] for name in COUNTED}
        connection.execute(
            insert.on_conflict_do_update(index_elements=arm_counts.primary_key, set_=sums),
            [dict(zip(names, [*place, *counts[place]], strict=True)) for place in places],
        )
    return places


def _join(connection: sa.Connection, joined: Mapping[tuple[str, _Place], int]) -> None:
    """A user who was erased since their list stays out. Of two workers' times, the first holds."""
    erased = erased_until(connection, {user_id for user_id, _ in joined})
    rows = [
        dict(zip(participants.c.keys(), [user_id, *place, time], strict=True))
        for (user_id, place), time in joined.items()
        if time > erased.get(user_id, 0)
    ]
    if rows:
        insert = upsert(connection, participants)
        earlier = insert.on_conflict_do_update(
            index_elements=participants.primary_key,
            set_={"joined_at": insert.excluded.joined_at},
            where=insert.excluded.joined_at < participants.c.joined_at,
        )
        connection.execute(earlier, rows)
