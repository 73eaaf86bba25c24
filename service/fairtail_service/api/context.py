"""What routes can reach."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Concatenate

import sqlalchemy as sa
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from fairtail.errors import NotFound
from fairtail.ranking.weights import BUILT_IN, parse_mix, require_known
from fairtail_service.api.event_writer import EventWriter
from fairtail_service.api.group_commits import GroupCommits
from fairtail_service.api.request_metrics import RequestMetrics
from fairtail_service.bias.recorder import Recorder
from fairtail_service.errors import Unavailable
from fairtail_service.experiments.assignment import Experiments
from fairtail_service.settings import Settings
from fairtail_service.state.follower import State
from fairtail_service.storage.changes import Change
from fairtail_service.storage.database import Database
from fairtail_service.storage.items import no_item, upsert_items


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    state: State
    recorder: Recorder
    events: EventWriter
    requests: RequestMetrics
    experiments: Experiments

    @cached_property
    def item_edits(self) -> GroupCommits[dict[str, Any], Change]:
        return GroupCommits("Changes of items", lambda edits: self.write(upsert_items, edits))

    async def read[**P, R](
        self, work: Callable[Concatenate[sa.Connection, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Run a query off the event loop."""

        def transaction() -> R:
            with self.database.read() as connection:
                return work(connection, *args, **kwargs)

        return await run_in_threadpool(transaction)

    async def commit[**P, R](
        self, work: Callable[Concatenate[sa.Connection, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Run a transaction off the event loop."""

        def transaction() -> R:
            with self.database.write() as connection:
                return work(connection, *args, **kwargs)

        return await run_in_threadpool(transaction)

    async def write[**P, R](
        self, work: Callable[Concatenate[sa.Connection, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Commit, and return once this worker's ranker shows the change."""
        result = await self.commit(work, *args, **kwargs)
        await self.state.settle()
        return result

    def require_default_weights(self) -> None:
        """They may be an upload, so the settings alone cannot tell a name from a typo."""
        known = [*BUILT_IN, *self.state.uploads]
        for name in parse_mix(self.settings.default_weights).keys() - known:
            raise Unavailable(
                f"default_weights is {name!r}, and no weights have that name. Upload them with "
                f"PUT /weights/{name}, or set it to one of: {', '.join(known)}."
            )

    async def require_weights(self, weights: str) -> None:
        await self.state.settle()  # Another replica may just have taken the upload.
        require_known(weights, [*BUILT_IN, *self.state.uploads])

    async def await_item(self, item_id: str) -> None:
        """Return once the ranker knows the item. One that an event has just brought may be new."""
        state = self.state

        def unranked() -> bool:
            return state.current is not None and state.current.ranker.index.row_of(item_id) is None

        if item_id in state.memory.catalogue and unranked():
            await state.settle()
        if item_id not in state.memory.catalogue:
            raise NotFound(no_item(item_id))
        if unranked():
            raise Unavailable(f"The item {item_id!r} is still being added. Try again.")


async def _context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


ContextDep = Annotated[Context, Depends(_context_of)]
