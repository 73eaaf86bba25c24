"""Retraining, and its jobs."""

from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Body, Query
from pydantic import WithJsonSchema

from fairtail.settings import TrainSettings
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.jobs import leases, queue
from fairtail_service.jobs.queue import Job
from fairtail_service.jobs.recipe import combine
from fairtail_service.registry import versions
from fairtail_service.settings import Settings

router = APIRouter(tags=["training"], dependencies=[ADMIN_KEY])

# Validated once it is combined with the live version's settings, since `debias` depends on `model`.
SomeSettings = Annotated[dict[str, Any], WithJsonSchema(TrainSettings.model_json_schema())]


@router.post("/retrain", status_code=202)
async def retrain(
    context: ContextDep,
    settings: Annotated[SomeSettings | None, Body(examples=[{}])] = None,
    reset: Annotated[bool, Query(description="Leave out the live version's settings.")] = False,
) -> Job:
    """Queue a training run, or report the active one.

    It repeats the settings that the live version was given, with the body's on top.
    """
    return await context.write(_request, context.settings, settings or {}, reset)


@router.get("/jobs")
async def list_jobs(
    context: ContextDep, limit: Annotated[int, Query(ge=1, le=queue.KEPT_JOBS)] = 50
) -> list[Job]:
    """Newest first."""
    return await context.read(queue.recent_jobs, limit)


@router.get("/jobs/{job_id}")
async def get_job(context: ContextDep, job_id: int) -> Job:
    job = await context.read(queue.get_job, job_id)
    if job.promoted:  # So that a caller who has seen this gets the new model's lists from here.
        await context.state.settle()
    return job


@router.delete("/jobs/{job_id}")
async def cancel_job(context: ContextDep, job_id: int) -> Job:
    """A cancelled job publishes nothing."""
    return await context.write(queue.cancel, job_id)


def _request(
    connection: sa.Connection, settings: Settings, requested: dict[str, Any], reset: bool
) -> Job:
    combine(settings.train, None if reset else versions.get_live(connection), requested)
    active = leases.active_job(connection, settings.home)
    return active or queue.add(connection, "api", requested, reset)
