"""`GET /metrics/bias`."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from fairtail.durations import PATTERN, parse_duration
from fairtail.errors import BadInput
from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import Context, ContextDep
from fairtail_service.bias.cells import alpha_step
from fairtail_service.bias.comparison import side_by_side
from fairtail_service.bias.figures import measure
from fairtail_service.bias.schemas import Bias, SideBySide
from fairtail_service.storage.schema import now_ms

SHARED_SECONDS = 0.5
Name = Annotated[str | None, Query(max_length=64, pattern=r"^[\w.()-]+$")]
Window = Annotated[str, Query(json_schema_extra={"pattern": PATTERN})]
Version = Annotated[int | None, Query(ge=1, lt=2**31)]
Alpha = Annotated[float | None, Query(ge=0, le=1, description="To the nearest 0.05.")]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.measuring = asyncio.Lock()
    yield


router = APIRouter(tags=["metrics"], dependencies=[ADMIN_KEY], lifespan=_lifespan)


@router.get("/metrics/bias", response_model=Bias)
async def bias(
    request: Request,
    window: Window = "24h",
    model_version: Version = None,
    alpha: Alpha = None,
    weights: Name = None,
    tag: Name = None,
    by: Annotated[
        str | None, Query(max_length=64, description="`category`, or an attribute.")
    ] = None,
) -> Response:
    """Popularity bias in the lists served in the last `window`, from 1m to 30d, and their wins."""
    only = _labels(model_version, alpha, weights, tag)
    return Response(
        await answer(request, _length_of(window), only, by), media_type="application/json"
    )


@router.get("/metrics/comparison")
async def comparison(
    request: Request,
    context: ContextDep,
    window: Window = "24h",
    model_version: Version = None,
    weights: Name = None,
    tag: Name = None,
    alpha: Alpha = None,
    baseline_tag: Name = None,
    baseline_alpha: Alpha = None,
) -> SideBySide:
    """The lists of one tag, and perhaps one alpha, against a baseline's.

    A side with no tag is the lists that had none, so that no side mixes placements.
    """
    sides = [
        _labels(model_version, baseline_alpha, weights, baseline_tag or ""),
        _labels(model_version, alpha, weights, tag or ""),
    ]
    live, length = context.state.current, _length_of(window)
    async with request.app.state.measuring:
        found = await context.read(side_by_side, live, length, sides, now_ms())
    if len(context.state.placements.keys() & {tag, baseline_tag}) == 2:
        found.versus_baseline = None
    return found


async def answer(
    request: Request, window: timedelta, only: Mapping[str, int | str], by: str | None = None
) -> bytes:
    """One at a time and off the event loop, so that no amount of polling holds up the lists."""
    async with request.app.state.measuring:
        return await run_in_threadpool(_shared_answer, request.app.state.context, window, only, by)


def _shared_answer(
    context: Context, window: timedelta, only: Mapping[str, int | str], by: str | None
) -> bytes:
    live, notices = context.state.current, context.database.notices
    key = f"bias {live.version if live else None} {window} {only} {by!r}"
    if (body := notices.cached(key)) is None:
        with context.database.read() as connection:
            body = measure(connection, live, window, only, now_ms(), by).model_dump_json().encode()
        notices.cache(key, body, SHARED_SECONDS)
    return body


def _labels(
    model_version: int | None, alpha: float | None, weights: str | None, tag: str | None
) -> dict[str, int | str]:
    step = None if alpha is None else alpha_step(alpha)
    given = {"model_version": model_version, "alpha_step": step, "weights": weights, "tag": tag}
    return {name: value for name, value in given.items() if value is not None}


def _length_of(window: str) -> timedelta:
    try:
        length = parse_duration(window)
    except ValueError as error:
        raise BadInput(f"window: {error}.") from None
    if not timedelta(minutes=1) <= length <= timedelta(days=30):
        raise BadInput("window must lie between 1m and 30d.")
    return length
