"""From a trained model to a version: the bytes first, then one transaction."""

import hashlib
import logging
from typing import Any

import sqlalchemy as sa

from fairtail.errors import FairtailError
from fairtail_service.errors import Conflict
from fairtail_service.jobs import leases, queue
from fairtail_service.registry import gate, orphan_artifacts, versions
from fairtail_service.registry.store import Registry
from fairtail_service.registry.versions import Candidate, Version
from fairtail_service.settings import Settings
from fairtail_service.storage.imports import events_undone_since

log = logging.getLogger(__name__)


class LeaseLost(Conflict):
    def __init__(self) -> None:
        super().__init__("The job was cancelled, or another worker took it over.")


def store(registry: Registry, token: str, content: bytes) -> dict[str, Any]:
    """Write the model's file, and give the fields of a `Candidate` that describe it."""
    name = leases.artifact_name(token)
    registry.artifacts.write(name, content)
    checksum = hashlib.sha256(content).hexdigest()
    return {"artifact": name, "checksum": checksum, "size_bytes": len(content)}


def register(
    registry: Registry, settings: Settings, token: str, candidate: Candidate, live: Version | None
) -> None:
    """Add the version, promote it if it may be, prune, and finish the job: all or nothing.

    `live` is the version that was live when training began.
    """
    with registry.database.write() as connection:
        versions.lock(connection)
        job = queue.leased_job(connection, token)
        if job is None:
            raise LeaseLost
        live_now = versions.live_version(connection)
        reason: str | None = None
        if live_now != (live.version if live else None):
            reason = f"Version {live_now} was made live while it was training."
        elif live and not learned_from_undone_events(connection, live):
            reason = gate.objection(candidate.report, live.report, settings.gate_tolerance)
        number = versions.add(connection, candidate, reason)
        orphan_artifacts.remove(connection, candidate.artifact)
        outcome = {"model_version": number, "promoted": reason is None, "reason": reason}
        queue.finish(connection, job.job_id, "succeeded", **outcome, stage=None, progress=1.0)
        if reason is None:
            versions.make_live(connection, number)
        for name in versions.prune(connection, settings.keep_models):
            orphan_artifacts.add(connection, name)


def learned_from_undone_events(connection: sa.Connection, version: Version) -> bool:
    """Its figures and tuned values then describe data that is gone, and bind no later model."""
    return events_undone_since(connection, version.data_revision, version.created_at)


def clean_up(registry: Registry, token: str) -> None:
    """After any job: delete what was pruned, and what this or an earlier attempt left behind."""
    try:
        with registry.database.read() as connection:
            # An attempt that was taken over may have written its file after the last clean-up.
            names = orphan_artifacts.names(connection) | {leases.artifact_name(token)}
            names -= versions.artifacts(connection)
            held = leases.running_lease(connection)
        if held and held.lease != token:
            names.discard(leases.artifact_name(held.lease))
        for name in names:
            registry.artifacts.delete(name)
            with registry.database.write() as connection:
                orphan_artifacts.remove(connection, name)
        registry.drop_unused_copies()
    except FairtailError as error:
        log.info("Unused model files stay until the next job. %s", error)
