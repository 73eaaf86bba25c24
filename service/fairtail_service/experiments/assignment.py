"""A worker's view of the running experiments: which arm a user is in, and which model serves it."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NamedTuple

from fairtail_service.bias.list_ids import ArmKey
from fairtail_service.bias.recorder import FLUSH_SECONDS, repeat
from fairtail_service.errors import Unavailable
from fairtail_service.experiments.enrolment import Enrolment
from fairtail_service.settings import Settings
from fairtail_service.state.follower import State
from fairtail_service.storage.database import Database
from fairtail_service.storage.experiments import Arm, Experiment, running_experiments

_REFRESH_SECONDS = 0.5

logger = logging.getLogger(__name__)


def arm_of(experiment_name: str, user_id: str, arms: int) -> int:
    """A hash, so every replica agrees, and one experiment's split says nothing of another's."""
    digest = hashlib.blake2s(f"{experiment_name}/{user_id}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % arms


class Assignment(NamedTuple):
    experiment: str
    arm: Arm
    key: ArmKey
    state: State


class Experiments:
    def __init__(
        self, database: Database, settings: Settings, state: State, enrolment: Enrolment
    ) -> None:
        self.enrolment = enrolment
        self._database = database
        self._settings = settings
        self._state = state
        self._arms: dict[str, list[Assignment]] = {}  # By placement.
        self._following: dict[int, AsyncExitStack] = {}  # By version.
        self._refreshing = asyncio.Lock()

    def assign(self, placement: str, user_id: str) -> Assignment | None:
        arms = self._arms.get(placement)
        return arms[arm_of(arms[0].experiment, user_id, len(arms))] if arms else None

    async def refresh(self) -> None:
        """An experiment waits for all its models, so that no arm gets a head start."""
        async with self._refreshing:
            running = await asyncio.to_thread(self._read)
            self._serve(running)
            wanted = {version for experiment in running for version in experiment.versions}
            for version in self._following.keys() - wanted:
                self._state.pinned = {v: s for v, s in self._state.pinned.items() if v != version}
                await self._following.pop(version).aclose()
            for version in wanted - self._following.keys():
                state = await asyncio.to_thread(State, self._database, self._settings, version)
                self._following[version] = stack = AsyncExitStack()
                await stack.enter_async_context(state.following())
                self._state.pinned = self._state.pinned | {version: state}
                self._serve(running)

    async def flush(self) -> None:
        """So that figures hold all that this worker has served, if the database takes writes."""
        with suppress(Unavailable):
            await asyncio.to_thread(self.enrolment.flush)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._try_to_refresh()
        tasks = [
            asyncio.create_task(self._follow()),
            asyncio.create_task(repeat(self.enrolment.flush, FLUSH_SECONDS)),
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            for stack in self._following.values():
                await stack.aclose()
            await self.flush()

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self._try_to_refresh()

    async def _try_to_refresh(self) -> None:
        try:
            with suppress(Unavailable):
                await self.refresh()
        except Exception:
            logger.exception("Could not follow the experiments.")

    def _read(self) -> list[Experiment]:
        with self._database.read() as connection:
            return running_experiments(connection)

    def _serve(self, running: list[Experiment]) -> None:
        loaded = {version: state for version, state in self._state.pinned.items() if state.current}
        self._arms = {
            experiment.placement: [
                Assignment(
                    experiment.name,
                    arm,
                    ArmKey(experiment.key, position),
                    loaded[arm.model_version] if arm.model_version else self._state,
                )
                for position, arm in enumerate(experiment.arms)
            ]
            for experiment in running
            if experiment.versions <= loaded.keys()
        }
