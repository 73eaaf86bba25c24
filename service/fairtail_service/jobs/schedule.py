"""Retraining by the clock: `retrain_every`."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from fairtail_service.jobs import queue
from fairtail_service.registry.versions import versions
from fairtail_service.storage.freshness import data_changed_since


def is_due(connection: sa.Connection, every: timedelta | None) -> bool:
    """Whether that long has passed since the last job began, and there is something new."""
    if every is None:
        return False
    for last in queue.recent_jobs(connection, 1):
        if last.finished_at is None or datetime.now(UTC) - last.created_at < every:
            return False
    trained_on: int = connection.scalar(sa.select(sa.func.max(versions.c.data_revision))) or 0
    return data_changed_since(connection, trained_on)
