"""Keeps a worker's memory and ranker in step with the change log.

Each kind of change refreshes only its own state. Events, erasures, placements, prices, stock and
new items apply on the event loop. Changed texts, weights and many items at once give a new ranker
that shares the rest with the old one, a promotion a new item index, and an import of events a new
memory. Those are built in a thread, while the old ones go on serving and following the log.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress

import numpy as np

from fairtail.arrays import Flags, Rows
from fairtail.data.catalogue import Catalogue
from fairtail.data.like_rule import LikeRule
from fairtail.errors import DamagedModel
from fairtail_service.errors import NoLiveModel, Unavailable
from fairtail_service.registry import versions
from fairtail_service.registry.store import Registry
from fairtail_service.settings import Settings
from fairtail_service.state.live import Live, Published, Uploads
from fairtail_service.state.memory import Memory
from fairtail_service.state.placements import Placements, edited, read_placements
from fairtail_service.storage.changes import Change, Kind, latest_revision, since
from fairtail_service.storage.database import Database
from fairtail_service.storage.weights import load_vector, vector_names

_REST_PER_BUILD = 4  # So that items which turn up in events take a quarter of the time at most.
_RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class State:
    def __init__(self, database: Database, settings: Settings, version: int | None = None) -> None:
        """This blocks while it loads everything. With a `version`, it ignores promotions."""
        self.pinned: dict[int, State] = {}  # For experiments' arms, and kept as fresh as this one.
        self._version = version
        self._database = database
        self._registry = Registry(database, settings)
        self._trial_share = settings.new_item_share
        self._tried: Collection[int] = ()
        with database.read() as connection:
            self._revision = latest_revision(connection)
            self.placements = read_placements(connection)
        self.uploads: Uploads = {}
        self.uploads = self._load_uploads(stale=())
        self._pending: set[Kind] = set()
        self._stale_uploads: set[str] = set()
        self._missed: list[Change] | None = None  # By a memory that is being loaded.
        self._building = asyncio.Lock()
        self._log_was_read = asyncio.Event()
        self._rested_at = self._trials_rested_at = 0.0
        self._published: Published | None = None
        self._model_fault = str(NoLiveModel())
        if not self._fetch_model():
            self._pending.add("promotion")
        self.current: Live | None = None
        self._go_live(*self._build(None, {}))

    @property
    def live(self) -> Live:
        if self.current is None:
            raise Unavailable(self._model_fault)
        return self.current

    def is_tail(self, item_keys: Rows) -> Flags:
        return self.current.is_tail(item_keys) if self.current else np.ones(len(item_keys), bool)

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
        for state in self.pinned.values():
            await state.apply_own(change)
        if change.revision <= self._revision + 1:
            self._apply(change)
        else:
            await self.catch_up()

    async def catch_up(self) -> None:
        """Take in all that was committed, without waiting for a rebuild."""
        for state in self.pinned.values():
            await state.catch_up()
        # A write is durable, so it must be acknowledged even if the log cannot be read.
        with suppress(Unavailable):
            await self._read_log()

    async def settle(self) -> None:
        """Return once lists show all that was committed, or the database has failed."""
        for state in self.pinned.values():
            await state.settle()
        with suppress(Unavailable):
            await self._read_log()
            if self._pending or self._building.locked() or self.memory.edits:
                await self._rebuild()

    def end_trials(self, item_keys: Collection[int]) -> None:
        """These are all the new items that have had their fair trial."""
        self._tried = item_keys
        for state in self.pinned.values():
            state.end_trials(item_keys)
        if self.current:
            self.current.hold_trials(self._trial_share, item_keys)

    async def _follow(self) -> None:
        await self._database.notices.wait()
        await self._read_log()
        self._log_was_read.set()

    async def _read_log(self) -> None:
        latest, changes = await asyncio.to_thread(self._changes_after, self._revision)
        if changes is None:
            logger.warning("The change log has a gap, so everything is being reloaded.")
            self.placements = await asyncio.to_thread(self._load_placements)
            self._revision = latest
            self._pending |= {"reload", "promotion", "weights"}
            self._stale_uploads |= self.uploads.keys()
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
        if change.kind == "placement":
            self.placements = edited(self.placements, change.payload)
            return
        if (votes := self.memory.apply(change)) and self.current:
            self.current.count(votes)
        if self._missed is not None:
            self._missed.append(change)
        if change.kind == "weights":
            self._stale_uploads.add(change.payload["name"])
        if change.kind not in ("events", "erasure") and (
            change.kind != "items" or self.memory.edits
        ):
            self._pending.add(change.kind)

    async def _build_if_due(self) -> None:
        await self._log_was_read.wait()
        self._log_was_read.clear()
        memory, rested = self.memory, time.monotonic() > self._rested_at
        worn = memory.histories.overgrown or (memory.clock.outdated and rested)
        if worn and not self._building.locked():
            self._pending.add("reload")
        if self._pending or (memory.edits and rested):
            await self._rebuild()
        self._try_admitted_items()

    def _try_admitted_items(self) -> None:
        """It takes a sample of users, so a stream of new items shares it."""
        started = time.monotonic()
        if self.current and self.current.has_admitted and started > self._trials_rested_at:
            self.current.hold_trials(self._trial_share, self._tried)
            self._trials_rested_at = started + (time.monotonic() - started) * _REST_PER_BUILD

    async def _rebuild(self) -> None:
        """Those who wait here together are served by one build."""
        async with self._building:
            started = time.monotonic()
            kinds, self._pending = self._pending, set()
            stale, self._stale_uploads = self._stale_uploads, set()
            edits: Catalogue = {}
            self._missed = []
            try:
                if "catalogue" in kinds:
                    self.memory.take_edits(*await asyncio.to_thread(self._load_edits), self._missed)
                edits, self.memory.edits = self.memory.edits, {}
                if "promotion" in kinds and not await asyncio.to_thread(self._fetch_model):
                    kinds.remove("promotion")
                    self._pending.add("promotion")
                if "weights" in kinds:
                    self.uploads = await asyncio.to_thread(self._load_uploads, stale)
                if self.current:
                    edits = self.current.restock(edits)
                    self._try_admitted_items()
                if (
                    kinds - {"items", "catalogue"}
                    or edits
                    or (self.current and self.current.ranker.outdated)
                ):
                    kept = None if "reload" in kinds else self.memory
                    self._go_live(*await asyncio.to_thread(self._build, kept, edits))
                    self._rested_at = started + (time.monotonic() - started) * _REST_PER_BUILD
            except BaseException:
                self._pending |= kinds
                self._stale_uploads |= stale
                self.memory.edits = {**edits, **self.memory.edits}
                raise
            finally:
                self._missed = None

    def _go_live(self, memory: Memory, live: Live | None) -> None:
        for change in self._missed or ():
            memory.apply(change)
        if live:
            live.start()
        self.memory, self.current = memory, live
        self.end_trials(self._tried)

    def _fetch_model(self) -> bool:
        """False if it is worth trying again. After any failure, the last good model serves on."""
        try:
            with self._database.read() as connection:
                last_old_item = versions.last_old_item(connection)
            if self._version is None:
                self._published = Published(*self._registry.load_last_good(), last_old_item)
            elif self._published is None:
                model = self._registry.load(self._version)
                self._published = Published(self._version, model, last_old_item)
        except NoLiveModel:
            pass
        except (DamagedModel, Unavailable) as fault:
            if str(fault) != self._model_fault:
                logger.error("The live model could not be loaded. %s", fault)
            self._model_fault = str(fault)
            return isinstance(fault, DamagedModel)
        else:
            logger.info("Loaded a model.", extra={"model_version": self._published.version})
        return True

    def _load_edits(self) -> tuple[dict[str, int], Catalogue]:
        with self._database.read() as connection:
            return self.memory.read_edits(connection)

    def _load_placements(self) -> Placements:
        with self._database.read() as connection:
            return read_placements(connection)

    def _load_uploads(self, stale: Collection[str]) -> Uploads:
        kept = {name: vector for name, vector in self.uploads.items() if name not in stale}
        with self._database.read() as connection:
            found = {n: kept.get(n) or load_vector(connection, n) for n in vector_names(connection)}
        return {name: vector for name, vector in found.items() if vector}

    def _build(self, memory: Memory | None, edits: Catalogue) -> tuple[Memory, Live | None]:
        """A new model keeps the memory, unless it reads events by another rule."""
        published, live = self._published, self.current
        rule = published.model.rule if published else LikeRule()
        if memory is None or memory.rule != rule:
            with self._database.read() as connection:
                memory = Memory(connection, rule)
        if live and live.published is published and live.memory is memory:
            return memory, live.updated(edits, self.uploads)
        return memory, published and Live.of(published, memory, self.uploads)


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
