"""The routes that give lists, and the way from a `ListSpec` to a ranked and counted list."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response

from fairtail.compute import cpu_count
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query as RankQuery
from fairtail.ranking.ranker import Ranking
from fairtail.ranking.reasons import explain
from fairtail_service.api.access import API_KEY
from fairtail_service.api.context import Context, ContextDep
from fairtail_service.api.fields import TextId
from fairtail_service.bias.list_ids import ArmKey
from fairtail_service.bias.recorder import Recorder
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
MIX = "(mix)"  # The label of every mix of weights: their names are too many and too long to count.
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
        if arm.key not in spec.in_arms:
            in_arm = resolve(spec.options, context.settings, state.placements, arm.arm.options)
            spec.in_arms[arm.key] = in_arm._replace(preview=spec.preview)
        state, in_arm = arm.state, spec.in_arms[arm.key]
        spec = in_arm if spec.options.alpha is None else in_arm.at_alpha(spec.query.alpha)
    live = state.live
    person = live.person(None if user_id is None else live.memory.key_of(user_id), spec.session)
    answer = partial(_answer, live, context, user_id, person, spec, arm)
    if _is_long(spec) or len(person.history) > _QUICK_HISTORY:
        work = _SLOW_LANE.submit(lambda: answer(*rank_list(live, person, spec)))
        return await asyncio.wrap_future(work)
    ranked = rank_list(live, person, spec)
    # Ranking sweeps the processor's cache. With this pause, the requests that are waiting all rank
    # and then all answer, so that each step finds its code and data still there.
    await asyncio.sleep(0)
    return answer(*ranked)


async def list_for_item(context: Context, item_id: str, spec: ListSpec) -> bytes:
    if context.state.current is not None:
        await context.await_item(item_id)
    return await list_for_user(context, None, spec.similar_to(item_id))


def rank_list(live: Live, person: Person, spec: ListSpec) -> tuple[RankQuery, Ranking]:
    """The query is the spec's, at the alpha that its tail target has chosen, if it has one."""
    ranker, query, target = live.ranker, spec.query, spec.target
    if target is None:
        return query, ranker.rank(person, query)
    personal = ranker.knows(person, query)
    query = query.at_alpha(target.alpha_for(personal=personal))
    ranking = ranker.rank(person, query)
    if not spec.preview:
        target.steer(ranker.index.segments[ranking.rows], personal=personal)
    return query, ranking


def count_list(
    live: Live,
    recorder: Recorder,
    user_id: str | None,
    query: RankQuery,
    tag: str | None,
    ranking: Ranking,
    arm: ArmKey | None = None,
) -> str:
    """Gives its list id."""
    weights = query.weights if query.weights in live.ranker.weights else MIX
    keys = live.item_keys.take(ranking.rows)
    return recorder.record(
        live.version, query.alpha, weights, tag, ranking.source, keys, user_id, arm
    )


def _answer(
    live: Live,
    context: Context,
    user_id: str | None,
    person: Person,
    spec: ListSpec,
    arm: Assignment | None,
    query: RankQuery,
    ranking: Ranking,
) -> bytes:
    ranker, ids = live.ranker, live.ranker.index.item_ids
    items: list[dict[str, Any]] = [
        {"item_id": ids[row], "score": score}
        for row, score in zip(ranking.rows.tolist(), ranking.scores.tolist(), strict=True)
    ]
    if spec.explain:
        for item, reason in zip(items, explain(ranker, ranking, person, query), strict=True):
            item |= reason._asdict()
    answer: dict[str, Any] = {"user_id": user_id}
    if not spec.preview:
        key = arm.key if arm else None
        answer["list_id"] = count_list(
            live, context.recorder, user_id, query, spec.tag, ranking, key
        )
        if arm and user_id:
            context.experiments.enrolment.record(arm.key, user_id, live.item_keys[ranking.rows])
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
