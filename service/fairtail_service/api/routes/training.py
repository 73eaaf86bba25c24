"""Retraining, its jobs, and the model versions that they register."""

import asyncio
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Body, Query
from pydantic import WithJsonSchema

from fairtail.settings import TrainSettings
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.jobs import leases, queue
from fairtail_service.jobs.effective_settings import combine
from fairtail_service.jobs.queue import Job
from fairtail_service.registry import versions
from fairtail_service.registry.store import Registry
from fairtail_service.registry.versions import Version
from fairtail_service.settings import Settings

router = APIRouter(dependencies=[ADMIN_KEY])

# Validated once it is combined with the live version's settings, since `debias` depends on `model`.
SomeSettings = Annotated[dict[str, Any], WithJsonSchema(TrainSettings.model_json_schema())]


@router.post("/retrain", tags=["training"], status_code=202)
async def retrain(
    context: ContextDep,
    settings: Annotated[SomeSettings | None, Body(examples=[{}])] = None,
    reset: Annotated[bool, Query(description="Leave out the live version's settings.")] = False,
) -> Job:
    """Queue a training run, or report the active one.

    It repeats the settings that the live version was given, with the body's on top.
    """
    return await context.write(_request, context.settings, settings or {}, reset)


@router.get("/jobs", tags=["training"])
async def list_jobs(
    context: ContextDep, limit: Annotated[int, Query(ge=1, le=queue.KEPT_JOBS)] = 50
) -> list[Job]:
    """Newest first."""
    return await context.read(queue.recent_jobs, limit)


@router.get("/jobs/{job_id}", tags=["training"])
async def get_job(context: ContextDep, job_id: int) -> Job:
    job = await context.read(queue.get_job, job_id)
    if job.promoted:  # So that a caller who has seen this gets the new model's lists from here.
        await context.state.settle()
    return job


@router.delete("/jobs/{job_id}", tags=["training"])
async def cancel_job(context: ContextDep, job_id: int) -> Job:
    """A cancelled job publishes nothing."""
    return await context.write(queue.cancel, job_id)


def _request(
    connection: sa.Connection, settings: Settings, requested: dict[str, Any], reset: bool
) -> Job:
    combine(settings.train, None if reset else versions.get_live(connection), requested)
    active = leases.active_job(connection, settings.home)
    return active or queue.add(connection, "api", requested, reset)


@router.get("/models", tags=["models"])
async def list_models(context: ContextDep) -> list[Version]:
    """Newest first."""
    return await context.read(versions.list_versions)


@router.get("/models/{version}", tags=["models"])
async def get_model(context: ContextDep, version: int) -> Version:
    """Its settings, data, validation figures and trade-off curves."""
    return await context.read(versions.get_version, version)


@router.post("/models/{version}/promote", tags=["models"])
async def promote(context: ContextDep, version: int) -> Version:
    """Make this version live, whatever the gate said. Promoting an older one is the rollback."""
    registry = Registry(context.database, context.settings)
    await asyncio.to_thread(registry.promote, version)
    await context.state.settle()
    return await context.read(versions.get_version, version)
