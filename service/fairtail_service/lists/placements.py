"""The routes that edit placements."""

from fastapi import APIRouter

from fairtail.errors import NotFound
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.fields import Slug
from fairtail_service.lists.options import PlacementOptions
from fairtail_service.storage import placements

router = APIRouter(tags=["placements"], dependencies=[ADMIN_KEY])


class NamedPlacement(PlacementOptions, extra="ignore", frozen=True):
    """It has only the options that were given."""

    name: str


@router.get("/placements", response_model_exclude_unset=True)
async def list_placements(context: ContextDep) -> list[NamedPlacement]:
    stored = await context.read(placements.load_placements)
    return [NamedPlacement(name=name, **options) for name, options in stored.items()]


@router.get("/placements/{name}", response_model_exclude_unset=True)
async def get_placement(context: ContextDep, name: Slug) -> NamedPlacement:
    for placement in await list_placements(context):
        if placement.name == name:
            return placement
    raise NotFound(placements.no_placement(name))


@router.put("/placements/{name}", response_model_exclude_unset=True)
async def put_placement(
    context: ContextDep, name: Slug, options: PlacementOptions
) -> NamedPlacement:
    """Create a placement, or replace all its options. Every replica follows by itself."""
    if options.weights:
        await context.require_weights(options.weights)
    change = await context.commit(placements.put_placement, name, options.given())
    await context.state.apply_own(change)
    return NamedPlacement(name=name, **options.given())


@router.delete("/placements/{name}", status_code=204)
async def delete_placement(context: ContextDep, name: Slug) -> None:
    """Requests that name it are refused from then on."""
    await context.state.apply_own(await context.commit(placements.delete_placement, name))
