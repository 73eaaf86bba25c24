"""Group commits: the requests that arrive during one transaction share the next."""

import asyncio
from collections import deque
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import sqlalchemy as sa

from fairtail_service.api import limits
from fairtail_service.bias.recorder import Recorder
from fairtail_service.bias.revenue import Action, record_revenue, units_of
from fairtail_service.bias.wins import Click, claimed_wins, record_wins
from fairtail_service.errors import Unavailable
from fairtail_service.experiments.enrolment import record_arm_wins
from fairtail_service.state.follower import State
from fairtail_service.storage.database import Database
from fairtail_service.storage.events import Added, Event, add_events
from fairtail_service.storage.schema import now_ms


class _Request(NamedTuple):
    events: Sequence[Event]
    list_ids: Sequence[str | None]
    stored: asyncio.Future[int]


class EventWriter:
    def __init__(self, database: Database, state: State, recorder: Recorder) -> None:
        self._database = database
        self._state = state
        self._recorder = recorder
        self._waiting: deque[_Request] = deque()
        self._waiting_events = 0
        self._writing: asyncio.Task[None] | None = None

    async def store(self, events: Sequence[Event], list_ids: Sequence[str | None]) -> int:
        """Gives the number that were new, once they are durable and shape this worker's lists."""
        if self._waiting_events > limits.WAITING_EVENTS:
            raise Unavailable("Events are coming faster than they can be stored. Try again.")
        request = _Request(events, list_ids, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        self._waiting_events += len(events)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())
        # Shielded, so that a request which is given up does not disturb the rest of its group.
        return await asyncio.shield(request.stored)

    async def _write_all(self) -> None:
        while self._waiting:
            group = self._next_group()
            try:
                added = await asyncio.to_thread(self._commit, group)
                if added.change:
                    await self._state.apply_own(added.change)
            except Exception as error:
                # Those behind would only wait as long again for the same answer.
                while isinstance(error, Unavailable) and self._waiting:
                    group += self._next_group()
                for request in group:
                    request.stored.set_exception(error)
            else:
                start = 0
                for request in group:
                    request.stored.set_result(sum(added.new[start : start + len(request.events)]))
                    start += len(request.events)

    def _next_group(self) -> list[_Request]:
        group, size = [], 0
        while self._waiting and size < limits.BATCH:
            group.append(self._waiting.popleft())
            size += len(group[-1].events)
        self._waiting_events -= size
        return group

    def _commit(self, group: Sequence[_Request]) -> Added:
        events = [event for request in group for event in request.events]
        list_ids = [list_id for request in group for list_id in request.list_ids]
        with self._database.write() as connection:
            added = add_events(connection, events)
            self._credit(connection, events, list_ids, added)
        return added

    def _credit(
        self,
        connection: sa.Connection,
        events: Sequence[Event],
        list_ids: Sequence[str | None],
        added: Added,
    ) -> None:
        """Give the lists their wins and their revenue."""
        now, recorder = now_ms(), self._recorder
        # Events that are alike but for their lists are stored once, yet each list has won.
        clicks = {
            at: Click(list_id, added.item_keys[at], event.type, event.rating, event.quantity)
            for at, (event, list_id) in enumerate(zip(events, list_ids, strict=True))
            if list_id and (added.new[at] or event.event_id is None)
        }
        claimed = claimed_wins(recorder.list_ids, self._state.memory.rule, [*clicks.values()], now)
        wins = {at: win for at, win in zip(clicks, claimed, strict=True) if win}
        record_arm_wins(
            connection, record_wins(connection, [*wins.values()], recorder.is_tail, now)
        )

        actions = []
        for at, event in compress(enumerate(events), added.new):
            if (units := units_of(event.type, event.quantity)) or at in wins:
                place = added.user_keys[at], added.item_keys[at], added.times[at]
                served = wins[at].served if at in wins else None
                actions.append(Action(*place, units, event.order_id, event.price, served))
        record_revenue(connection, actions, now)
