"""The weights that `alpha` mixes in."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, FailFast, Field

from fairtail.ranking.weights import BUILT_IN
from fairtail_service.api import limits
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.fields import Number, Slug, TextId
from fairtail_service.errors import Conflict
from fairtail_service.storage import weights

router = APIRouter(tags=["weights"], dependencies=[ADMIN_KEY])
Vector = Annotated[
    dict[TextId, Number], Field(min_length=1, max_length=limits.WEIGHTED_ITEMS), FailFast()
]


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


@router.put("/weights/{name}")
async def put_weights(
    context: ContextDep, name: Slug, vector: Annotated[Vector, Body()]
) -> Uploaded:
    """Store or replace `{item_id: number}`. Higher is pushed more; an item left out has 0."""
    await context.write(weights.put_weights, name, vector)
    known = sum(map(context.state.memory.catalogue.__contains__, vector))
    return Uploaded(name=name, built_in=False, items=len(vector), unknown_items=len(vector) - known)


@router.delete("/weights/{name}", status_code=204)
async def delete_weights(context: ContextDep, name: Slug) -> None:
    """Remove an upload."""
    if name == context.settings.default_weights and name not in BUILT_IN:
        raise Conflict(f"Lists use {name} by default. Change the setting default_weights first.")
    await context.write(weights.delete_weights, name)
