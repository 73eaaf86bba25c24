"""The weights that `alpha` mixes in."""

import json
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, TypeAdapter
from starlette.concurrency import run_in_threadpool

from fairtail.data.fields import clean_id, clean_number
from fairtail.errors import BadInput
from fairtail.ranking.weights import BUILT_IN, parse_mix
from fairtail_service.api import limits
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.fields import Number, Slug, TextId
from fairtail_service.errors import Conflict
from fairtail_service.storage import weights
from fairtail_service.storage.experiments import running_experiments
from fairtail_service.storage.placements import load_placements
from fairtail_service.storage.weights import WeightVector

router = APIRouter(tags=["weights"], dependencies=[ADMIN_KEY])
_VECTOR = Annotated[dict[TextId, Number], Field(min_length=1, max_length=limits.WEIGHTED_ITEMS)]
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": TypeAdapter(_VECTOR).json_schema()}},
}


class Weights(BaseModel):
    name: str
    built_in: bool
    items: int | None = Field(None, description="How many items an upload names.")


class Uploaded(Weights):
    unknown_items: int = Field(description="Of those, how many are not in the catalogue yet.")


@router.get("/weights")
async def list_weights(context: ContextDep) -> list[Weights]:
    """The names that `weights=` takes."""
    return [Weights(name=name, built_in=True) for name in BUILT_IN] + [
        Weights(name=name, built_in=False, items=len(vector))
        for name, vector in context.state.uploads.items()
    ]


@router.put("/weights/{name}", openapi_extra={"requestBody": _BODY})
async def put_weights(request: Request, context: ContextDep, name: Slug) -> Uploaded:
    """Store or replace `{item_id: number}`. Higher is pushed more; an item left out has 0."""
    vector = await run_in_threadpool(_parse, await request.body())
    await context.write(weights.put_weights, name, vector)
    listed = await run_in_threadpool(vector.for_items, list(context.state.memory.catalogue), np.nan)
    unknown = len(vector) - np.count_nonzero(~np.isnan(listed))
    return Uploaded(name=name, built_in=False, items=len(vector), unknown_items=unknown)


@router.delete("/weights/{name}", status_code=204)
async def delete_weights(context: ContextDep, name: Slug) -> None:
    """Remove an upload."""
    if name in parse_mix(context.settings.default_weights) and name not in BUILT_IN:
        raise Conflict(f"Lists use {name} by default. Change the setting default_weights first.")
    for placement, options in (await context.read(load_placements)).items():
        if name in parse_mix(options.get("weights", "")) and name not in BUILT_IN:
            raise Conflict(f"The placement {placement} uses {name}. Change that first.")
    for experiment in await context.read(running_experiments):
        used = (parse_mix(arm.options.get("weights", "")) for arm in experiment.arms)
        if any(name in mix for mix in used) and name not in BUILT_IN:
            raise Conflict(f"The experiment {experiment.name} uses {name}. Stop that first.")
    await context.write(weights.delete_weights, name)


def _parse(body: bytes) -> WeightVector:
    """The framework's parser would hold the GIL for seconds, even in a thread."""

    def number(text: str) -> float:  # Each call of a Python function lets other threads run.
        return float(text)

    try:
        given = json.loads(body, parse_int=number, parse_float=number)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The body is not JSON: {error}.") from None
    if not isinstance(given, dict) or not 1 <= len(given) <= limits.WEIGHTED_ITEMS:
        raise BadInput(f"Send an object of 1 to {limits.WEIGHTED_ITEMS} item ids and numbers.")
    return WeightVector.of(_checked(given))


def _checked(given: dict[str, object]) -> Iterator[tuple[str, float]]:
    while given:  # It is emptied as it goes, since freeing it at once would hold the GIL too.
        item_id, weight = given.popitem()
        try:
            yield clean_id(item_id), clean_number(weight)
        except ValueError as error:
            raise BadInput(f"The item {item_id[:300]!r} or its weight {error}.") from None
