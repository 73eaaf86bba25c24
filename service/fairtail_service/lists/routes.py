"""The routes that give lists, and the way from a `ListSpec` to a ranked and counted list."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response

from fairtail.compute import cpu_count
from fairtail.ranking.profile import Person
from fairtail.ranking.reasons import explain
from fairtail_service.api.access import API_KEY
from fairtail_service.api.context import Context, ContextDep
from fairtail_service.api.fields import TextId
from fairtail_service.experiments.assignment import Assignment
from fairtail_service.lists.options import (
    ListOptions,
    ListRequest,
    ListSpec,
    RankedList,
    options_of,
    resolve,
)
from fairtail_service.state.live import Live

# Past these, a list takes long enough to be worth a thread, so that other requests go on meanwhile.
_QUICK_DEPTH = 200
_EXPLAIN_COST = 5
_QUICK_IDS = 500
_QUICK_HISTORY = 5000
_SLOW_LANE = ThreadPoolExecutor(cpu_count(), "lists")

router = APIRouter(tags=["lists"], dependencies=[API_KEY])
Options = Annotated[ListOptions, Query()]  # For the checks and the schema. `options_of` reads them.


@router.get("/recommend/{user:id}", response_model=RankedList)
async def recommend(
    request: Request, context: ContextDep, user: TextId, options: Options
) -> Response:
    """A user's list. Someone unknown gets popular items."""
    return _json(await list_for_user(context, user, _spec(request, context)))


@router.post("/recommend", response_model=RankedList)
async def recommend_for_session(context: ContextDep, request: ListRequest) -> Response:
    """A list for a user, a session or both; or your own candidates, ranked."""
    spec = resolve(request, context.settings, context.state.placements)
    return _json(await list_for_user(context, request.user_id, spec))


@router.get("/similar/{item:id}", response_model=RankedList)
async def similar(
    request: Request, context: ContextDep, item: TextId, options: Options
) -> Response:
    """What goes with one item."""
    return _json(await list_for_item(context, item, _spec(request, context)))


async def list_for_user(context: Context, user_id: str | None, spec: ListSpec) -> bytes:
    """The JSON of a `RankedList`."""
    state, arm = context.state, None
    if spec.placement and user_id and (arm := context.experiments.assign(spec.placement, user_id)):
        in_arm = resolve(spec.options, context.settings, state.placements, arm.arm.options)
        state, spec = arm.state, in_arm._replace(preview=spec.preview)
    live = state.live
    person = live.person(None if user_id is None else live.memory.key_of(user_id), spec.session)
    if _is_long(spec) or len(person.history) > _QUICK_HISTORY:
        work = _SLOW_LANE.submit(_make_list, live, context, user_id, person, spec, arm)
        return await asyncio.wrap_future(work)
    return _make_list(live, context, user_id, person, spec, arm)


async def list_for_item(context: Context, item_id: str, spec: ListSpec) -> bytes:
    if context.state.current is not None:
        await context.await_item(item_id)
    return await list_for_user(context, None, spec.similar_to(item_id))


def _make_list(
    live: Live,
    context: Context,
    user_id: str | None,
    person: Person,
    spec: ListSpec,
    arm: Assignment | None,
) -> bytes:
    ranker, query = live.ranker, spec.query
    ranking = ranker.rank(person, query)
    ids = ranker.index.item_ids
    items: list[dict[str, Any]] = [
        {"item_id": ids[row], "score": score}
        for row, score in zip(ranking.rows.tolist(), ranking.scores.tolist(), strict=True)
    ]
    if spec.explain:
        for item, reason in zip(items, explain(ranker, ranking, person, query), strict=True):
            item |= reason._asdict()
    answer: dict[str, Any] = {"user_id": user_id}
    if not spec.preview:
        keys = live.item_keys.take(ranking.rows)
        answer["list_id"] = context.recorder.record(
            live.version,
            query.alpha,
            query.weights,
            spec.tag,
            ranking.source,
            keys,
            user_id,
            arm and arm.key,
        )
        if arm and user_id:
            context.experiments.enrolment.record(arm.key, user_id, keys)
    if arm:
        answer |= {"experiment": arm.experiment, "arm": arm.arm.name}
    answer |= {
        "model_version": live.version,
        "alpha": query.alpha,
        "weights": query.weights,
        "source": ranking.source,
        "items": items,
    }
    return orjson.dumps(answer)


def _spec(request: Request, context: Context) -> ListSpec:
    spec = resolve(options_of(request.query_params), context.settings, context.state.placements)
    # The answer to HEAD has no body, so nobody sees its list.
    return spec._replace(preview=True) if request.method == "HEAD" else spec


def _is_long(spec: ListSpec) -> bool:
    query = spec.query
    depth = query.k * (_EXPLAIN_COST if spec.explain else 1) + query.offset
    ids = len(spec.session) + len(query.exclude) + len(query.candidates or ())
    return depth > _QUICK_DEPTH or ids > _QUICK_IDS


def _json(body: bytes) -> Response:
    return Response(body, media_type="application/json")
