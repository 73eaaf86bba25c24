"""The routes that start, report and stop experiments."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Body
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from fairtail.errors import BadInput, NotFound
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.fields import Closed, Slug
from fairtail_service.experiments.results import Report, Summary, outcome_of, report_of, summary_of
from fairtail_service.lists.options import PlacementOptions
from fairtail_service.registry import versions
from fairtail_service.registry.store import Registry
from fairtail_service.storage import experiments, locks, placements
from fairtail_service.storage.experiments import Arm

MAX_ARMS = 20

router = APIRouter(tags=["experiments"], dependencies=[ADMIN_KEY])


class ArmOptions(PlacementOptions):
    model_version: int | None = Field(
        None, ge=1, le=versions.LARGEST_NUMBER, description="Default: whichever is live."
    )

    def as_arm(self, name: str) -> Arm:
        if self.preview:
            raise BadInput(f"The arm {name} is a preview, so nothing in it would be counted.")
        options = self.given()
        return Arm(name, options, options.pop("model_version", None))


class Design(Closed):
    placement: Slug
    arms: dict[Slug, ArmOptions] = Field(
        min_length=2, max_length=MAX_ARMS, description="The first is the baseline."
    )


class Stop(Closed):
    adopt: Slug | None = Field(
        None, description="An arm. Its options go into the placement, and its version goes live."
    )


@router.get("/experiments")
async def list_experiments(context: ContextDep) -> list[Summary]:
    """Newest first."""
    return [summary_of(each) for each in await context.read(experiments.all_experiments)]


@router.get("/experiments/{name}")
async def get_experiment(context: ContextDep, name: Slug) -> Report:
    """Its figures and verdicts, which hold however often they are read."""
    await context.experiments.flush()
    return await context.read(report_of, await context.read(experiments.get_experiment, name))


@router.put("/experiments/{name}")
async def start_experiment(context: ContextDep, name: Slug, design: Design) -> Report:
    """Split a placement's users evenly between the arms, from now on."""
    arms = [options.as_arm(arm) for arm, options in design.arms.items()]
    for options in design.arms.values():
        options.rules()  # A bad rule must fail here, and not in each list.
    for weights in {options.weights for options in design.arms.values() if options.weights}:
        await context.require_weights(weights)
    registry = Registry(context.database, context.settings)
    for version in {arm.model_version for arm in arms if arm.model_version}:
        try:
            await run_in_threadpool(registry.verify, version)
        except NotFound as error:
            raise BadInput(str(error)) from None
    await context.write(_start, name, design.placement, arms)
    await context.experiments.refresh()
    return await get_experiment(context, name)


@router.post("/experiments/{name}/stop")
async def stop_experiment(
    context: ContextDep, name: Slug, stop: Annotated[Stop | None, Body()] = None
) -> Report:
    """Its figures stay as they are now."""
    experiment = await context.read(experiments.get_experiment, name)
    experiment.require_running()
    winner = experiment.arm_named(stop.adopt) if stop and stop.adopt else None
    if winner and winner.model_version:
        registry = Registry(context.database, context.settings)
        await run_in_threadpool(registry.verify, winner.model_version)
    await context.experiments.flush()
    outcome = await context.read(outcome_of, experiment)
    await context.write(_stop, name, winner, outcome.model_dump_json())
    await context.experiments.refresh()
    return await get_experiment(context, name)


def _start(connection: sa.Connection, name: str, placement: str, arms: list[Arm]) -> None:
    if placement not in placements.load_placements(connection):
        raise BadInput(placements.no_placement(placement))
    versions.lock(connection)  # So that no version is pruned between this check and the start.
    for arm in arms:
        if arm.model_version:
            versions.get_version(connection, arm.model_version)
    experiments.start_experiment(connection, name, placement, arms)


def _stop(connection: sa.Connection, name: str, winner: Arm | None, outcome: str) -> None:
    versions.lock(connection)
    locks.serialise(connection, "placements")
    experiment = experiments.stop_experiment(connection, name, winner and winner.name, outcome)
    if winner and winner.options:
        before = placements.load_placements(connection).get(experiment.placement, {})
        placements.put_placement(connection, experiment.placement, adopted(before, winner.options))
    if (
        winner
        and winner.model_version
        and winner.model_version != versions.live_version(connection)
    ):
        versions.make_live(connection, winner.model_version)


def adopted(placement: placements.Options, arm: placements.Options) -> placements.Options:
    """The placement that serves everyone as the arm was served.

    >>> adopted({"k": 5, "tail_share": 0.5, "exclude": ["a"]}, {"alpha": 0.3, "exclude": ["b"]})
    {'k': 5, 'exclude': ['a', 'b'], 'alpha': 0.3}
    """
    options = {**placement, **arm}
    if "alpha" in arm:  # A tail target would move it.
        options.pop("tail_share", None)
    if "exclude" in arm:
        options["exclude"] = list(dict.fromkeys([*placement.get("exclude", ()), *arm["exclude"]]))
    return options
