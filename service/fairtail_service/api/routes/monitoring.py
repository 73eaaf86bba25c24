"""The probes, and `GET /metrics` for Prometheus.

Probes answer from memory, since lists keep coming while the database is away. Gauges are read
from SQL at each scrape, so every worker gives the same.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from fairtail_service.api.access import ADMIN_KEY
from fairtail_service.api.context import ContextDep
from fairtail_service.api.routes.bias import answer
from fairtail_service.bias.schemas import Bias
from fairtail_service.errors import Unavailable
from fairtail_service.jobs.queue import count_by_status, recent_jobs
from fairtail_service.registry.versions import get_version, live_version
from fairtail_service.storage.database import require_writable

WINDOW = timedelta(hours=24)
_FIGURES = (
    *("lists", "impressions", "interactions", "ctr", "revenue", "value_won", "fallback_rate"),
    *("rp", "apl", "lcc", "gini", "coverage", "di", "di_floor", "mi"),
)
_SEGMENT_FIGURES = "impression_share", "interaction_share", "fair_share"

router = APIRouter(tags=["metrics"], dependencies=[ADMIN_KEY])
probes = APIRouter(tags=["health"])


@dataclass(frozen=True)
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request, context: ContextDep) -> Response:
    """Latency, errors, the model's age, jobs, and the bias figures of the last 24 hours."""
    try:
        stored = await context.read(_model_and_job_gauges)
        stored += _bias_gauges(Bias.model_validate_json(await answer(request, WINDOW, {})))
    except Unavailable:
        stored = []
    version = context.state.current.version if context.state.current else None
    scrape = _Scrape(
        [
            _gauge("database_up", "Whether the database answers and takes writes.", bool(stored)),
            _gauge("serving_version", "The model version that answers.", version),
            *stored,
            *await run_in_threadpool(context.requests.collect),
        ]
    )
    return Response(generate_latest(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _model_and_job_gauges(connection: sa.Connection) -> list[Metric]:
    require_writable(connection)
    version, age = live_version(connection), None
    if version is not None:
        age = (datetime.now(UTC) - get_version(connection, version).created_at).total_seconds()
    ended = [job for job in recent_jobs(connection, 2) if job.finished_at][:1]
    stuck = any(job.status != "cancelled" and not job.promoted for job in ended)
    return [
        _gauge("model_version", "The live version in the registry.", version),
        _gauge("model_age_seconds", "Time since the live version was trained.", age),
        _gauges("jobs", "Stored training jobs.", "status", count_by_status(connection)),
        _gauge("last_job_unpromoted", "Whether the last job failed, or failed the gate.", stuck),
    ]


def _bias_gauges(bias: Bias) -> list[Metric]:
    source = "`{}` of /metrics/bias, over the last 24 hours.".format
    overall = [_gauge(f"bias_{name}", source(name), getattr(bias, name)) for name in _FIGURES]
    return overall + [
        _gauges(
            f"bias_{name}",
            source(name),
            "segment",
            {segment: getattr(figures, name) for segment, figures in bias.segments.items()},
        )
        for name in _SEGMENT_FIGURES
    ]


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    """A figure that is None has no sample."""
    return GaugeMetricFamily(f"fairtail_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> Metric:
    family = GaugeMetricFamily(f"fairtail_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        if value is not None:
            family.add_metric([labelled], value)
    return family


class Alive(BaseModel):
    status: Literal["ok"] = "ok"


class Ready(Alive):
    model_version: int


@probes.get("/healthz")
async def healthz() -> Alive:
    """The process answers."""
    return Alive()


@probes.get("/readyz")
async def readyz(context: ContextDep) -> Ready:
    """A model is live, and lists can be served. Otherwise 503."""
    context.require_default_weights()
    return Ready(model_version=context.state.live.version)
