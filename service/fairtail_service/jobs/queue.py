"""Training jobs as rows. A partial unique index allows one active job."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from fairtail.errors import NotFound
from fairtail_service.errors import Conflict
from fairtail_service.registry import versions
from fairtail_service.storage.changes import data_changed_since
from fairtail_service.storage.schema import metadata, now_ms

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Origin = Literal["api", "schedule", "command"]
KEPT_JOBS = 1000

_ACTIVE = sa.text("finished_at IS NULL")

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("job_id", sa.Integer, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("reset", sa.Boolean, nullable=False),
    sa.Column("stage", sa.Text),
    sa.Column("progress", sa.Float, nullable=False, default=0.0),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("lease", sa.Text),
    sa.Column("lease_until", sa.BigInteger),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Column("started_at", sa.BigInteger),
    sa.Column("finished_at", sa.BigInteger),
    sa.Column("model_version", sa.Integer),
    sa.Column("promoted", sa.Boolean),
    sa.Column("reason", sa.Text),
    sa.Index(
        "uq_jobs_active",
        sa.text(f"({_ACTIVE})"),
        unique=True,
        sqlite_where=_ACTIVE,
        postgresql_where=_ACTIVE,
    ),
)


class Job(BaseModel, frozen=True):
    job_id: int
    status: Status
    origin: Origin = Field(description="POST /retrain, `retrain_every` or `fairtail train`.")
    settings: dict[str, Any] = Field(description="The training settings that were asked for.")
    reset: bool = Field(description="Whether it leaves out the live version's settings.")
    stage: str | None
    progress: float = Field(description="How much of the stage is done, from 0 to 1.")
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    model_version: int | None
    promoted: bool | None
    reason: str | None = Field(description="Why it failed, was cancelled or was not promoted.")


def add(connection: sa.Connection, origin: Origin, settings: dict[str, Any], reset: bool) -> Job:
    """The caller holds `versions.lock`, and has seen that no job is active."""
    row = {"status": "queued", "origin": origin, "settings": settings, "reset": reset}
    insert = jobs.insert().values(**row, created_at=now_ms()).returning(jobs)
    job = Job.model_validate(connection.execute(insert).one()._asdict())
    connection.execute(jobs.delete().where(jobs.c.job_id <= job.job_id - KEPT_JOBS))
    return job


def active_job(connection: sa.Connection) -> Job | None:
    return next(iter(_select(connection, _ACTIVE, 1)), None)


def leased_job(connection: sa.Connection, lease: str) -> Job | None:
    """The running job that this lease is for. None once it is cancelled, taken over or done."""
    return next(iter(_select(connection, jobs.c.lease == lease, 1)), None)


def get_job(connection: sa.Connection, job_id: int) -> Job:
    if 0 < job_id <= versions.LARGEST_NUMBER:
        for job in _select(connection, jobs.c.job_id == job_id, 1):
            return job
    raise NotFound(f"There is no job {job_id}. `fairtail jobs list` or GET /jobs lists them.")


def recent_jobs(connection: sa.Connection, limit: int) -> list[Job]:
    """Newest first."""
    return _select(connection, sa.true(), limit)


def count_by_status(connection: sa.Connection) -> dict[str, int]:
    counts = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
    return {status: count for status, count in connection.execute(counts)}  # noqa: C416


def cancel(connection: sa.Connection, job_id: int, reason: str = "Cancelled on request.") -> Job:
    """Whoever runs the job finds its lease gone, and can no longer publish."""
    versions.lock(connection)
    job = get_job(connection, job_id)
    if job.status in ("succeeded", "failed"):
        raise Conflict(f"Job {job_id} has already {job.status}, so there is nothing to cancel.")
    if job.status != "cancelled":
        finish(connection, job_id, "cancelled", reason=reason)
    return get_job(connection, job_id)


def finish(connection: sa.Connection, job_id: int, status: Status, **outcome: Any) -> None:
    update(connection, job_id, status=status, lease=None, finished_at=now_ms(), **outcome)


def update(connection: sa.Connection, job_id: int, **values: Any) -> None:
    connection.execute(jobs.update().where(jobs.c.job_id == job_id).values(**values))


def _select(connection: sa.Connection, condition: Any, limit: int) -> list[Job]:
    query = jobs.select().where(condition).order_by(jobs.c.job_id.desc()).limit(limit)
    return [Job.model_validate(row._asdict()) for row in connection.execute(query)]


def retrain_is_due(connection: sa.Connection, every: timedelta | None) -> bool:
    """Whether that long has passed since the last job began, and there is something new."""
    if every is None:
        return False
    for last in recent_jobs(connection, 1):
        # A job may date from a moment when the clock was ahead.
        if last.finished_at is None or abs(datetime.now(UTC) - last.created_at) < every:
            return False
    newest = sa.select(sa.func.max(versions.versions.c.data_revision))
    return data_changed_since(connection, connection.scalar(newest) or 0)
