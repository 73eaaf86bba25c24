"""The routes that edit placements, and what they say of each tail target."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import BaseModel, Field

from fairtail.errors import NotFound
from fairtail.report import CurvePoint
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import Context, ContextDep
from fairtail_service.api.fields import Slug
from fairtail_service.errors import Unavailable
from fairtail_service.lists.options import PlacementOptions
from fairtail_service.registry import versions
from fairtail_service.state.tail_target import MAX_ALPHA, Served
from fairtail_service.storage import placements

TOLERANCE = 0.03
_ENOUGH_LISTS = 200
_NEAR_BOUND = 0.05
_STORE_SECONDS = 1

router = APIRouter(tags=["placements"], dependencies=[ADMIN_KEY])


class PlacementEdit(PlacementOptions):
    tail_share: float | None = Field(
        None,
        ge=0,
        le=1,
        allow_inf_nan=False,
        description="The share of slots from outside the head, which it holds by moving alpha.",
    )


class Steering(BaseModel):
    """How a tail target has fared in about the last thousand lists, on all replicas."""

    status: Literal["settling", "holding", "out_of_reach"]
    tail_share: float
    alpha: float = Field(description="The mean over those lists.")
    accuracy_change: float | None = Field(
        description="Relative to alpha 0, estimated from the live model's held-out curve."
    )
    summary: str


class NamedPlacement(PlacementEdit, extra="ignore", frozen=True):
    """It has only the options that were given."""

    name: str
    steering: Steering | None = Field(None, description="Once a tail target has served lists.")


@router.get("/placements", response_model_exclude_unset=True)
async def list_placements(context: ContextDep) -> list[NamedPlacement]:
    return await context.read(_described, context.settings.default_weights)


@router.get("/placements/{name}", response_model_exclude_unset=True)
async def get_placement(context: ContextDep, name: Slug) -> NamedPlacement:
    for placement in await list_placements(context):
        if placement.name == name:
            return placement
    raise NotFound(placements.no_placement(name))


@router.put("/placements/{name}", response_model_exclude_unset=True)
async def put_placement(context: ContextDep, name: Slug, options: PlacementEdit) -> NamedPlacement:
    """Create a placement, or replace all its options. Every replica follows by itself."""
    options.rules()  # A bad rule must fail here, and not in each list.
    if options.weights:
        await context.require_weights(options.weights)
    change = await context.commit(placements.put_placement, name, options.given())
    await context.state.apply_own(change)
    return NamedPlacement(name=name, **options.given())


@router.delete("/placements/{name}", status_code=204)
async def delete_placement(context: ContextDep, name: Slug) -> None:
    """Requests that name it are refused from then on."""
    await context.state.apply_own(await context.commit(placements.delete_placement, name))


@asynccontextmanager
async def storing_steering(context: Context) -> AsyncIterator[None]:
    """For these routes to report, and for batches and new workers to start from."""

    async def store() -> None:
        for name, placement in context.state.placements.items():
            if (target := placement.target) and target.has_news:
                with suppress(Unavailable):
                    update = placements.update_steering
                    await context.commit(update, name, placement.options, target.added_to)

    async def keep_storing() -> None:
        while True:
            await asyncio.sleep(_STORE_SECONDS)
            await store()

    task = asyncio.create_task(keep_storing())
    try:
        yield
    finally:
        task.cancel()
        await store()


def _described(connection: sa.Connection, default_weights: str) -> list[NamedPlacement]:
    live, steering = versions.get_live(connection), placements.load_steering(connection)
    curves, described = live.report.curves if live else {}, []
    for name, options in placements.load_placements(connection).items():
        extra = {}
        if stored := steering[name]:
            weights = options.get("weights", default_weights)
            curve = curves.get(weights) if options.get("scale") != "raw" else None
            extra["steering"] = _steering(options["tail_share"], stored, curve)
        described.append(NamedPlacement(name=name, **options, **extra))
    return described


def _steering(target: float, stored: Mapping[str, Any], curve: list[CurvePoint] | None) -> Steering:
    served = Served(*stored["served"])
    share, alpha = served.tail_slots / served.slots, served.alpha / served.lists
    summary = f"{share:.0%} of slots are from outside the head, at a mean alpha of {alpha:.2f}."
    enough = served.lists >= _ENOUGH_LISTS
    status: Literal["settling", "holding", "out_of_reach"] = "settling"
    if enough and abs(share - target) <= TOLERANCE:
        status = "holding"
    elif enough and share < target and min(stored["alphas"]) > MAX_ALPHA - _NEAR_BOUND:
        status = "out_of_reach"
        summary += " The target is out of reach: lower it, or loosen the rules or the weights."
    elif enough and share > target and max(stored["alphas"]) < _NEAR_BOUND:
        status = "out_of_reach"
        summary += " The target is out of reach: relevance alone gives more than that."
    change = None
    if curve and curve[0].ndcg:
        kept = np.interp(alpha, [point.alpha for point in curve], [point.ndcg for point in curve])
        change = float(kept / curve[0].ndcg - 1)
        summary += f" That changes accuracy by about {change:+.0%}."
    return Steering(
        status=status, tail_share=share, alpha=alpha, accuracy_change=change, summary=summary
    )
