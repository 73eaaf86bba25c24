"""Group commits: the requests that arrive during one transaction share the next."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from fairtail_service.api import limits
from fairtail_service.bias.list_ids import ListIds
from fairtail_service.bias.wins import Click, record_wins
from fairtail_service.errors import Unavailable
from fairtail_service.state.follower import State
from fairtail_service.storage.database import Database
from fairtail_service.storage.events import Added, Event, add_events


class _Request(NamedTuple):
    events: Sequence[Event]
    list_ids: Sequence[str | None]
    stored: asyncio.Future[int]


class EventWriter:
    def __init__(self, database: Database, state: State, list_ids: ListIds) -> None:
        self._database = database
        self._state = state
        self._list_ids = list_ids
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
            # Events that are alike but for their lists are stored once, yet each list has won.
            clicks = [
                Click(list_id, key, event.type, event.rating, event.quantity)
                for event, list_id, key, new in zip(
                    events, list_ids, added.item_keys, added.new, strict=True
                )
                if list_id and (new or event.event_id is None)
            ]
            record_wins(connection, self._list_ids, self._state.memory.rule, clicks)
        return added
