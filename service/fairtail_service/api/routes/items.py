"""The catalogue, and how each item stands in it."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, BeforeValidator, FailFast, Field, PlainValidator

from fairtail.data.fields import clean_attributes, clean_categories, clean_title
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
from fairtail_service.storage.items import upsert_items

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


class ItemReport(ItemDiagnostics):
    item_id: str
    title: str | None
    categories: list[str]
    value: float | None
    available: bool
    attributes: dict[str, str]


@router.put("/items")
async def put_items(context: ContextDep, edits: Annotated[ItemEdits, Body()]) -> Upserted:
    """Add or change items: all of them or none. Lists show it with no retrain."""
    if edits:
        await context.write(upsert_items, [edit.model_dump(exclude_unset=True) for edit in edits])
    return Upserted(upserted=len({edit.item_id for edit in edits}))


@router.get("/items/{item:id}")
async def get_item(context: ContextDep, item: TextId) -> ItemReport:
    """An item, its exposure, and why it is or is not shown."""
    await context.await_item(item)
    said, live = context.state.memory.catalogue[item], context.state.current
    diagnostics = NO_MODEL
    if live is not None:
        exposure = await context.read(item_exposure, live, item)
        diagnostics = diagnose(item, live, exposure, context.settings.default_weights)
    facts = said._asdict() | {"available": said.available is not False}
    return ItemReport(item_id=item, **facts, **dict(diagnostics))
