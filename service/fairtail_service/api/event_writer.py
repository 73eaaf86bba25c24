"""Stores posted events, and credits the lists that led to them in the same transaction."""

import asyncio
from collections.abc import Sequence
from itertools import compress

import sqlalchemy as sa

from fairtail_service.api.group_commits import GroupCommits
from fairtail_service.bias.recorder import Recorder
from fairtail_service.bias.revenue import Action, record_revenue, units_of
from fairtail_service.bias.wins import Click, claimed_wins, record_wins
from fairtail_service.experiments.enrolment import record_arm_wins
from fairtail_service.state.follower import State
from fairtail_service.storage.database import Database
from fairtail_service.storage.events import Added, Event, add_events
from fairtail_service.storage.schema import now_ms


class EventWriter:
    def __init__(self, database: Database, state: State, recorder: Recorder) -> None:
        self._database = database
        self._state = state
        self._recorder = recorder
        self._groups = GroupCommits("Events", self._write)

    async def store(self, events: Sequence[Event], list_ids: Sequence[str | None]) -> int:
        """Gives the number that were new, once they are durable and shape this worker's lists."""
        added, start = await self._groups.store(list(zip(events, list_ids, strict=True)))
        return sum(added.new[start : start + len(events)])

    async def _write(self, group: list[tuple[Event, str | None]]) -> Added:
        events, list_ids = [event for event, _ in group], [list_id for _, list_id in group]
        added = await asyncio.to_thread(self._commit, events, list_ids)
        if added.change:
            await self._state.apply_own(added.change)
        return added

    def _commit(self, events: Sequence[Event], list_ids: Sequence[str | None]) -> Added:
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
