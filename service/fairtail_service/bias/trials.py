"""Ends a new item's trial once all the workers together have shown it often enough."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fairtail_service.bias.shares import Totals
from fairtail_service.errors import Unavailable
from fairtail_service.state.follower import State
from fairtail_service.state.live import Live
from fairtail_service.storage.database import Database

FAIR_TRIAL = 200  # Impressions, within the 30 days for which counts are kept.
_CHECK_SECONDS = 5


def tried_items(database: Database, live: Live) -> set[int]:
    """The keys of the new items that have had their fair trial."""
    if not len(rows := live.new_items()):
        return set()
    with database.read() as connection:
        shown = Totals.of_month(connection, live).impressions[rows]
    return set(live.item_keys[rows[shown >= FAIR_TRIAL]].tolist())


@asynccontextmanager
async def watching_trials(database: Database, state: State) -> AsyncIterator[None]:
    async def watch() -> None:
        while True:
            if state.current:
                with suppress(Unavailable):
                    state.end_trials(await asyncio.to_thread(tried_items, database, state.current))
            await asyncio.sleep(_CHECK_SECONDS)

    task = asyncio.create_task(watch())
    try:
        yield
    finally:
        task.cancel()
