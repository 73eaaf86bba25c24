"""Events as they happen."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import AfterValidator, BaseModel, BeforeValidator, FailFast, Field, PlainValidator

from fairtail.data import fields
from fairtail_service.api import limits
from fairtail_service.api.access import API_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.fields import Closed, Id, Number, as_list
from fairtail_service.storage.events import Event

router = APIRouter(tags=["events"])
Time = Annotated[int, PlainValidator(fields.clean_time, json_schema_input_type=str | float)]
TypeName = Annotated[str, PlainValidator(fields.clean_type, json_schema_input_type=str)]
Price = Annotated[Number, AfterValidator(fields.check_price)]


class PostedEvent(Closed):
    user_id: Id
    item_id: Id
    timestamp: Time | None = Field(None, description="ISO 8601 or Unix time. Default: now.")
    type: TypeName | None = Field(None, examples=["view", "cart", "purchase", "return"])
    rating: Number | None = None
    quantity: Number | None = None
    price: Price | None = Field(None, description="What one unit really sold for.")
    order_id: Id | None = Field(None, description="It ties a refund to its purchase.")
    event_id: Id | None = Field(None, description="With one, a retry is stored only once.")
    list_id: str | None = Field(None, description="That of the list which showed the item.")


PostedEvents = Annotated[
    list[PostedEvent],
    Field(max_length=limits.BATCH),
    FailFast(),
    BeforeValidator(as_list, json_schema_input_type=PostedEvent | list[PostedEvent]),
]


class Receipt(BaseModel):
    accepted: int = Field(description="Events that were new.")
    duplicates: int = Field(description="Events that were stored already, or were erased.")


@router.post("/events", dependencies=[API_KEY])
async def post_events(context: ContextDep, posted: Annotated[PostedEvents, Body()]) -> Receipt:
    """Store one event or a list: all of them, durably, or none."""
    events = [
        Event(
            event.user_id,
            event.item_id,
            event.timestamp,
            event.type or "",
            event.rating,
            event.quantity,
            event.event_id,
            event.price,
            event.order_id,
        )
        for event in posted
    ]
    new = await context.events.store(events, [event.list_id for event in posted]) if posted else 0
    return Receipt(accepted=new, duplicates=len(posted) - new)
