"""What the pages ask beyond the public API: who to try, what serves, and how options would do."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from fairtail.data.segments import HEAD
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.lists.options import ListOptions, resolve
from fairtail_service.lists.placements import PlacementEdit
from fairtail_service.state.tail_target import MAX_ALPHA
from fairtail_service.storage.users import users

SUGGESTIONS = 50
_HALVINGS = 7
_LONGEST_SAMPLED_LIST = 50

router = APIRouter(prefix="/dashboard", dependencies=[ADMIN_KEY])


class Serving(BaseModel):
    model_version: int | None  # Not the live one, if that one's file is lost.
    alpha: float
    weights: str
    include_seen: bool


class Sampled(BaseModel):
    """Measured on the lists that a sample of users would get now."""

    alpha: float
    users: int
    items: int
    tail_share: float | None
    mean_value: float | None


@router.get("/users")
async def sample_users(context: ContextDep) -> list[str]:
    """Some ids to try in the explorer."""
    query = sa.select(users.c.id).order_by(users.c.key).limit(SUGGESTIONS)
    return await context.read(lambda connection: list(connection.scalars(query)))


@router.get("/user")
async def find_user(context: ContextDep, text: str) -> str | None:
    """An id that is pasted from a spreadsheet may have gained a space or a `.0`."""
    spellings = text, text.strip(), re.sub(r"\.0+$", "", text.strip())
    return next(filter(context.state.memory.key_of, spellings), None)


@router.get("/serving")
async def serving(context: ContextDep) -> Serving:
    await context.state.settle()
    live, settings = context.state.current, context.settings
    return Serving(
        model_version=live.version if live else None,
        alpha=settings.default_alpha,
        weights=settings.default_weights,
        include_seen=settings.default_include_seen,
    )


@router.post("/sample")
async def sample(context: ContextDep, edit: PlacementEdit, stranger: bool = False) -> list[Sampled]:
    """At alpha 0, and at the options' alpha or the least that would meet their tail target."""
    options = ListOptions(**{k: v for k, v in edit.given().items() if k != "tail_share"})
    query, live = resolve(options, context.settings, {}).query, context.state.live
    query = replace(query, k=min(query.k, _LONGEST_SAMPLED_LIST), offset=0)
    people = [Person()] if stranger else live.sample()
    return await run_in_threadpool(_compared, live.ranker, people, query, edit.tail_share)


def _compared(
    ranker: Ranker, people: Sequence[Person], query: Query, target: float | None
) -> list[Sampled]:
    def at(alpha: float) -> Sampled:
        rows = ranker.rank_many(people, query.at_alpha(alpha)).rows
        rows = rows[rows >= 0]
        values = ranker.index.values[rows]
        values = values[~np.isnan(values)]
        return Sampled(
            alpha=alpha,
            users=len(people),
            items=len(np.unique(rows)),
            tail_share=np.mean(ranker.index.segments[rows] != HEAD) if len(rows) else None,
            mean_value=values.mean() if len(values) else None,
        )

    if target is None:
        return [at(0), at(query.alpha)]
    low, high = 0.0, MAX_ALPHA
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if (at(middle).tail_share or 0) < target else (low, middle)
    return [at(0), at(math.ceil(100 * high) / 100)]
