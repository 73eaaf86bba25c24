"""The catalogue, and how each item stands in it."""

from itertools import filterfalse, islice
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, BeforeValidator, FailFast, Field, PlainValidator
from starlette.concurrency import run_in_threadpool

from fairtail.data.catalogue import Item
from fairtail.data.fields import clean_attributes, clean_categories, clean_title
from fairtail.errors import NotFound
from fairtail_service.api import limits
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.fields import Closed, Id, Number, TextId, as_list
from fairtail_service.bias.item_diagnostics import (
    NO_MODEL,
    ItemDiagnostics,
    diagnose,
    item_exposure,
)
from fairtail_service.storage.items import delete_item, deleted_items, no_item

router = APIRouter(tags=["items"], dependencies=[ADMIN_KEY])
Title = Annotated[str, PlainValidator(clean_title, json_schema_input_type=str)]
Categories = Annotated[
    tuple[str, ...],
    PlainValidator(
        lambda names: clean_categories(as_list(names)), json_schema_input_type=list[str]
    ),
]
Attributes = Annotated[
    dict[str, str], PlainValidator(clean_attributes, json_schema_input_type=dict[str, str])
]


class ItemEdit(Closed):
    """A field that is left out is kept, and one that is null is cleared."""

    item_id: Id
    title: Title | None = None
    categories: Categories | None = None
    value: Number | None = Field(None, description="A price or a margin, for `weights=value`.")
    available: bool | None = None
    attributes: Attributes | None = Field(
        None,
        description="All of the item's, with names in lower case.",
        examples=[{"brand": "Acme"}],
    )


ItemEdits = Annotated[
    list[ItemEdit],
    Field(max_length=limits.BATCH),
    FailFast(),
    BeforeValidator(as_list, json_schema_input_type=list[ItemEdit] | ItemEdit),
]


class Upserted(BaseModel):
    upserted: int


class CatalogueItem(BaseModel):
    item_id: str
    title: str | None
    categories: list[str]
    value: float | None
    available: bool
    attributes: dict[str, str]


class ItemReport(ItemDiagnostics, CatalogueItem):
    pass


class ItemPage(BaseModel):
    items: list[CatalogueItem]
    total: int = Field(description="On all the pages.")


@router.get("/items")
async def list_items(
    context: ContextDep,
    q: Annotated[str, Query(max_length=256, description="An id, or words of a title.")] = "",
    limit: Annotated[int, Query(ge=1, le=limits.K)] = 100,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> ItemPage:
    """The best match first or, with no `q`, the whole catalogue, oldest first."""
    memory = context.state.memory
    found = await run_in_threadpool(memory.search, q) if q.strip() else None
    # A deleted item is in the catalogue, as unavailable, so those are the only ones to ask about.
    catalogue = memory.catalogue
    among = found and [item_id for item_id in found if catalogue[item_id].available is False]
    deleted = await context.read(deleted_items, among) if among != [] else set()
    matches = catalogue if found is None else found
    total = len(matches) - len(deleted & catalogue.keys())
    kept = islice(filterfalse(deleted.__contains__, matches), min(offset, total), None)
    page = [_listed(item_id, catalogue[item_id]) for item_id in islice(kept, limit)]
    return ItemPage(items=page, total=total)


@router.put("/items")
async def put_items(context: ContextDep, edits: Annotated[ItemEdits, Body()]) -> Upserted:
    """Add or change items: all of them or none. Lists show it with no retrain."""
    if edits:
        await context.item_edits.store([edit.model_dump(exclude_unset=True) for edit in edits])
    return Upserted(upserted=len({edit.item_id for edit in edits}))


@router.get("/items/{item:id}")
async def get_item(context: ContextDep, item: TextId) -> ItemReport:
    """An item, its exposure, and why it is or is not shown."""
    await context.await_item(item)
    if await context.read(deleted_items, [item]):
        raise NotFound(no_item(item))
    said, live = context.state.memory.catalogue[item], context.state.current
    diagnostics = NO_MODEL
    if live is not None:
        exposure = await context.read(item_exposure, live, item)
        given = item, live, exposure, live.sample(), context.settings
        diagnostics = await run_in_threadpool(diagnose, *given)
    return ItemReport(**dict(_listed(item, said)), **dict(diagnostics))


@router.delete("/items/{item:id}", status_code=204)
async def remove_item(context: ContextDep, item: TextId) -> None:
    """Take it out of the catalogue and of every list. Its events stay."""
    await context.write(delete_item, item)


def _listed(item_id: str, item: Item) -> CatalogueItem:
    return CatalogueItem(
        item_id=item_id, **item._asdict() | {"available": item.available is not False}
    )
