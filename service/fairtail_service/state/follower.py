"""Keeps a worker's memory and ranker in step with the change log.

Events and erasures apply at once, on the event loop. Whatever needs a new ranker or a new memory is
built in a thread, while the old ones go on serving and following the log.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from fairtail.data.likes import LikeRule
from fairtail.errors import DamagedModel
from fairtail.model import Model
from fairtail_service.errors import NoLiveModel, Unavailable
from fairtail_service.registry.store import Registry
from fairtail_service.state.live import Live
from fairtail_service.state.memory import Memory
from fairtail_service.storage.changes import Change, Kind, latest_revision, since
from fairtail_service.storage.database import Database
from fairtail_service.storage.weights import load_weights

_REST_PER_BUILD = 10  # So that items which turn up in events take a tenth of the time at most.
_RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class State:
    def __init__(self, database: Database, registry: Registry) -> None:
        """This blocks while it loads everything."""
        self._database = database
        self._registry = registry
        with database.read() as connection:
            self._revision = latest_revision(connection)
            self.uploads = load_weights(connection)
        self._pending: set[Kind] = set()
        self._missed: list[Change] | None = None  # By a memory that is being loaded.
        self._building = asyncio.Lock()
        self._log_was_read = asyncio.Event()
        self._rested_at = 0.0
        self._published: tuple[int, Model] | None = None
        self._model_fault = str(NoLiveModel())
        if not self._fetch_model():
            self._pending.add("promotion")
        self.memory, self.current = self._build(None)

    @property
    def live(self) -> Live:
        if self.current is None:
            raise Unavailable(self._model_fault)
        return self.current

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(_repeat(step)) for step in (self._follow, self._build_if_due)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    async def apply_own(self, change: Change) -> None:
        """Take in a change that this worker has committed, after any that came before it."""
        if change.revision <= self._revision + 1:
            self._apply(change)
        else:
            # The write is durable, so it must be acknowledged even if the log cannot be read.
            with suppress(Unavailable):
                await self._read_log()

    async def settle(self) -> None:
        """Return once lists show all that was committed, or the database has failed."""
        with suppress(Unavailable):
            await self._read_log()
            if self._pending or self._building.locked() or self._lacks_items():
                await self._rebuild()

    async def _follow(self) -> None:
        await self._database.notices.wait()
        await self._read_log()
        self._log_was_read.set()

    async def _read_log(self) -> None:
        latest, changes = await asyncio.to_thread(self._changes_after, self._revision)
        if changes is None:
            logger.warning("The change log has a gap, so everything is being reloaded.")
            self._revision = latest
            self._pending |= {"reload", "promotion", "weights"}
        for change in changes or ():
            self._apply(change)
            await asyncio.sleep(0)

    def _changes_after(self, revision: int) -> tuple[int, list[Change] | None]:
        with self._database.read() as connection:
            return latest_revision(connection), since(connection, revision)

    def _apply(self, change: Change) -> None:
        if change.revision <= self._revision:
            return
        self._revision = change.revision
        self.memory.apply(change)
        if self._missed is not None:
            self._missed.append(change)
        if change.kind not in ("events", "erasure"):
            self._pending.add(change.kind)

    def _lacks_items(self) -> bool:
        return self.current is not None and self.current.lacks_items

    async def _build_if_due(self) -> None:
        await self._log_was_read.wait()
        self._log_was_read.clear()
        if self.memory.histories.overgrown and not self._building.locked():
            self._pending.add("reload")
        if self._pending or (self._lacks_items() and time.monotonic() > self._rested_at):
            await self._rebuild()

    async def _rebuild(self) -> None:
        """Those who wait here together are served by one build."""
        async with self._building:
            started = time.monotonic()
            kinds, self._pending = self._pending, set()
            self._missed = []
            try:
                if "promotion" in kinds and not await asyncio.to_thread(self._fetch_model):
                    kinds.remove("promotion")
                    self._pending.add("promotion")
                if "weights" in kinds:
                    self.uploads = await asyncio.to_thread(self._load_uploads)
                if kinds or self._lacks_items():
                    kept = None if "reload" in kinds else self.memory
                    self._go_live(*await asyncio.to_thread(self._build, kept))
                    self._rested_at = started + (time.monotonic() - started) * _REST_PER_BUILD
            except BaseException:
                self._pending |= kinds
                raise
            finally:
                self._missed = None

    def _go_live(self, memory: Memory, live: Live | None) -> None:
        if memory is not self.memory:
            for change in self._missed or ():
                memory.apply(change)
        self.memory, self.current = memory, live

    def _fetch_model(self) -> bool:
        """False if it is worth trying again. After any failure, the last good model serves on."""
        try:
            self._published = self._registry.load_last_good()
        except NoLiveModel:
            pass
        except (DamagedModel, Unavailable) as fault:
            if str(fault) != self._model_fault:
                logger.error("The live model could not be loaded. %s", fault)
            self._model_fault = str(fault)
            return isinstance(fault, DamagedModel)
        else:
            logger.info("Loaded a model.", extra={"model_version": self._published[0]})
        return True

    def _load_uploads(self) -> dict[str, dict[str, float]]:
        with self._database.read() as connection:
            return load_weights(connection)

    def _build(self, memory: Memory | None) -> tuple[Memory, Live | None]:
        """A new model keeps the memory, unless it reads events by another rule."""
        rule = self._published[1].rule if self._published else LikeRule()
        if memory is None or memory.histories.rule != rule:
            with self._database.read() as connection:
                memory = Memory(connection, rule)
        return memory, self._published and Live(*self._published, memory, self.uploads)


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    failing = False
    while True:
        try:
            await step()
        except Exception as error:
            if not failing:
                unexpected = not isinstance(error, Unavailable)
                logger.error("Lists may be out of date. %s", error, exc_info=unexpected)
            failing = True
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            if failing:
                logger.info("Following changes again.")
            failing = False
