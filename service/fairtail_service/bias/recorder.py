"""Counts each list as it is served, and gets those counts into SQL exactly once."""

import asyncio
import logging
import random
import secrets
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from fairtail.arrays import Rows
from fairtail.ranking.ranker import Source
from fairtail_service.bias import counts
from fairtail_service.bias.buckets import Count, bucket_tally
from fairtail_service.bias.cells import (
    FINEST,
    SECOND,
    LabelCaps,
    Labels,
    Tally,
    alpha_step,
    coarsened,
    pack_keys,
)
from fairtail_service.bias.counts import Cell, Entry
from fairtail_service.bias.list_ids import KEY_TYPE, ArmKey, ListIds, stamp
from fairtail_service.bias.revenue import forget_old_touches
from fairtail_service.bias.statistics import BUCKETS, bucket_of
from fairtail_service.bias.wins import forget_old_wins
from fairtail_service.bias.yardstick import IsTail
from fairtail_service.errors import Unavailable
from fairtail_service.storage.database import Database
from fairtail_service.storage.schema import now_ms

FLUSH_SECONDS = 0.5
CLOCK_READINGS = 30  # One at each `tidy`. A clock that is wrong for fewer destroys nothing.
_LABELS_AT_ONCE = 10
_PAUSE_SECONDS = 0.03  # SQLite has no queue for its lock, so other writers need a gap.

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _OpenCell:
    start: int
    labels: Labels
    stamp: bytes
    item_keys: bytearray = field(default_factory=bytearray)
    lists: list[int] = field(default_factory=list)  # Each one's length * BUCKETS + its bucket.
    fallbacks: int = 0

    def entries(self, is_tail: IsTail) -> Iterator[Entry]:
        keys = np.frombuffer(self.item_keys, KEY_TYPE)
        lengths, buckets = np.divmod(np.array(self.lists, np.int64), BUCKETS)
        by_item = Tally(pack_keys(keys), len(self.lists), self.fallbacks)
        tail = np.bincount(buckets.repeat(lengths)[is_tail(keys)], minlength=BUCKETS)
        by_bucket = bucket_tally(
            (Count.LISTS, buckets, 1),
            (Count.IMPRESSIONS, buckets, lengths),
            (Count.TAIL_IMPRESSIONS, np.flatnonzero(tail), tail[tail > 0]),
        )
        yield Cell(self.start, "impressions", self.labels), by_item
        yield Cell(self.start, "buckets", self.labels), by_bucket


class Recorder:
    """Counts move from open cells to a packed backlog, then in numbered batches to SQL."""

    def __init__(self, database: Database, list_ids: ListIds, is_tail: IsTail) -> None:
        self.list_ids = list_ids
        self.is_tail = is_tail
        self._database = database
        self._name = secrets.token_hex(8)
        self._caps = LabelCaps()  # With what this worker has admitted, and may not have stored.
        self._stored_caps = LabelCaps()
        self._clock_readings: deque[int] = deque(maxlen=CLOCK_READINGS)
        self._open: dict[tuple[int, Labels], _OpenCell] = {}
        self._open_lock = threading.Lock()
        self._backlog: dict[Cell, Tally] = {}
        self._backlog_lock = threading.Lock()
        self._batch: dict[Cell, Tally] = {}
        self._batch_time = 0
        self._batch_lock = threading.Lock()

    def record(
        self,
        version: int,
        alpha: float,
        weights: str,
        tag: str | None,
        source: Source,
        keys: Rows,
        user_id: str | None = None,
        arm: ArmKey | None = None,
    ) -> str:
        """Count a list of item keys, and give its list id."""
        start = FINEST.start_of(now_ms())
        labels = Labels(version, alpha_step(alpha), weights, tag or "")
        packed = keys.astype(KEY_TYPE, copy=False).tobytes()
        bucket = int(random.random() * BUCKETS) if user_id is None else bucket_of(user_id)
        with self._open_lock:
            cell = self._open.get((start, labels)) or self._open_cell(start, labels)
            cell.item_keys += packed
            cell.lists.append(len(keys) * BUCKETS + bucket)
            cell.fallbacks += source == "popular"
        stamped = cell.stamp if arm is None else stamp(start, cell.labels, arm)
        return self.list_ids.issue(stamped, packed, bucket)

    def flush(self) -> None:
        """Write all that was counted. If that fails nothing is lost, and the next call retries."""
        self._pack()
        with self._batch_lock:
            self._write_batch()
            with self._backlog_lock:
                self._batch, self._backlog = self._backlog, {}
            self._batch_time = max(now_ms(), self._batch_time + 1)
            self._write_batch()

    def tidy(self) -> None:
        """Roll up, expire, and learn which labels all the workers have used in the last day."""
        now = now_ms()
        self._clock_readings.append(now)
        earliest, latest = min(self._clock_readings), max(self._clock_readings)
        with self._database.read() as connection:
            self._learn(counts.label_caps(connection, now))
            pending = counts.pending_labels(connection)
        with self._database.write() as connection:
            if len(self._clock_readings) == CLOCK_READINGS:
                counts.expire(connection, earliest, latest)
                forget_old_wins(connection, earliest)
                forget_old_touches(connection, earliest)
            # Every worker comes here, and the first in each interval does the work.
            if not counts.take_turn(connection, "roll-up", now - now % counts.ROLL_UP_EVERY):
                return
        for start in range(0, len(pending), _LABELS_AT_ONCE):
            time.sleep(_PAUSE_SECONDS if start else 0)
            with self._database.write() as connection:
                counts.roll_up(connection, pending[start : start + _LABELS_AT_ONCE], earliest)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = [
            asyncio.create_task(repeat(self.flush, FLUSH_SECONDS)),
            asyncio.create_task(repeat(self.tidy, counts.ROLL_UP_EVERY / SECOND)),
            # Open cells grow with every list, so pack them even while a write hangs.
            asyncio.create_task(repeat(self._pack, 10 * FLUSH_SECONDS)),
        ]
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            try:
                await asyncio.to_thread(self.flush)
            except Unavailable as error:
                logger.warning("The last impressions were not stored. %s", error)

    def _open_cell(self, start: int, labels: Labels) -> _OpenCell:
        labels = self._caps.admit(labels)
        return self._open.setdefault(
            (start, labels), _OpenCell(start, labels, stamp(start, labels))
        )

    def _pack(self) -> None:
        """Older counts merge into longer periods, so an outage of any length takes bounded room."""
        with self._backlog_lock:
            with self._open_lock:
                opened, self._open = self._open, {}
            entries = [entry for cell in opened.values() for entry in cell.entries(self.is_tail)]
            now = now_ms()
            self._backlog = counts.combine(
                (cell._replace(start=coarsened(cell.start, now)), tally)
                for cell, tally in [*self._backlog.items(), *entries]
            )

    def _write_batch(self) -> None:
        """A commit can succeed though its answer is lost. Its retry then finds the turn taken."""
        if self._batch:
            caps = None
            with self._database.write() as connection:
                if counts.take_turn(connection, self._name, self._batch_time):
                    if all(cell.labels in self._stored_caps for cell in self._batch):
                        counts.add_counts(connection, self._batch)
                    else:
                        caps = counts.add_within_caps(connection, self._batch, now_ms())
            self._batch = {}
            if caps:
                self._learn(caps)

    def _learn(self, caps: LabelCaps) -> None:
        self._stored_caps, self._caps = caps, deepcopy(caps)


async def repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            with suppress(Unavailable):
                await asyncio.to_thread(chore)
        except Exception:
            logger.exception("Could not update the live counts.")
        await asyncio.sleep(seconds)
