"""The routes that give lists."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from fairtail_service.api.access import API_KEY
from fairtail_service.api.context import Context, ContextDep
from fairtail_service.api.fields import TextId
from fairtail_service.api.items import await_item
from fairtail_service.api.list_schemas import ListOptions, ListRequest, RankedList
from fairtail_service.api.lists import Order, serve_list

router = APIRouter(tags=["lists"], dependencies=[API_KEY])
Options = Annotated[ListOptions, Query()]


@router.get("/recommend/{user:id}", response_model=RankedList)
async def recommend(context: ContextDep, user: TextId, options: Options) -> Response:
    """A user's list. Someone unknown gets popular items."""
    return _json(await list_for_user(context, user, Order.of(options, context.settings)))


@router.post("/recommend", response_model=RankedList)
async def recommend_for_session(context: ContextDep, request: ListRequest) -> Response:
    """A list for a user, a session or both; or your own candidates, ranked."""
    return _json(await list_for_request(context, request))


@router.get("/similar/{item:id}", response_model=RankedList)
async def similar(context: ContextDep, item: TextId, options: Options) -> Response:
    """What goes with one item."""
    return _json(await list_for_item(context, item, Order.of(options, context.settings)))


async def list_for_user(context: Context, user_id: str | None, order: Order) -> bytes:
    return await serve_list(context.state.live, context.recorder, user_id, order)


async def list_for_request(context: Context, request: ListRequest) -> bytes:
    order = Order.of(request, context.settings, request.history, request.candidates)
    return await list_for_user(context, request.user_id, order)


async def list_for_item(context: Context, item_id: str, order: Order) -> bytes:
    if context.state.current is not None:
        await await_item(context.state, item_id)
    return await list_for_user(context, None, order.similar_to(item_id))


def _json(body: bytes) -> Response:
    return Response(body, media_type="application/json")
