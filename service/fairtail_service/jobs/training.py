"""One attempt at a job: load the data, train, publish."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from fairtail.data.catalogue import Catalogue
from fairtail.data.events import Events
from fairtail.errors import FairtailError
from fairtail.model_file import model_bytes
from fairtail.report import Report
from fairtail.settings import TrainSettings
from fairtail.training import distributed
from fairtail.training.run import Trained, train
from fairtail.training.task import Progress, no_progress
from fairtail_service.errors import Busy, Conflict, Unreachable
from fairtail_service.jobs import leases, publishing, queue, resources
from fairtail_service.jobs.effective_settings import combine
from fairtail_service.jobs.queue import Job
from fairtail_service.registry import versions
from fairtail_service.registry.store import Registry
from fairtail_service.registry.versions import Candidate
from fairtail_service.settings import Settings
from fairtail_service.storage.changes import latest_revision
from fairtail_service.storage.database import Database, patiently
from fairtail_service.storage.event_scan import load_events
from fairtail_service.storage.import_keys import release_abandoned_keys
from fairtail_service.storage.items import items, load_catalogue

_PUBLISH_WAIT_SECONDS = 600  # A finished model is worth waiting for the end of an import.


class _Inputs(NamedTuple):
    events: Events
    settings: TrainSettings
    previous: Report | None
    catalogue: Catalogue

    def train(self, progress: Progress = no_progress) -> Trained:
        resources.limit_threads()
        events, settings, previous, catalogue = self
        return train(events, settings, previous=previous, catalogue=catalogue, progress=progress)


def attempt(registry: Registry, settings: Settings, token: str, progress: Progress) -> None:
    """Run the job that the lease `token` is for. Only its success is recorded here."""
    progress("loading events", 0.0)
    registry.artifacts.check_writable(leases.artifact_name(token))
    release_abandoned_keys(registry.database)
    with registry.database.read() as connection:
        job = queue.leased_job(connection, token)
        if job is None:
            raise publishing.LeaseLost
        live = versions.get_live(connection)
        basis = None if job.reset else live
        effective = combine(settings.train, basis, job.settings)
        revision, events = latest_revision(connection), load_events(connection)
        last_item_key = connection.scalar(sa.select(sa.func.max(items.c.key))) or 0
        previous = None
        if basis and not publishing.learned_from_undone_events(connection, basis):
            previous = basis.report
        inputs = _Inputs(events, effective.settings, previous, load_catalogue(connection))
    resources.require_room(len(events.user_ids), len(events.item_ids), effective.settings)

    model, report = distributed.from_first(inputs).train(progress)
    del inputs, events
    model.require_finite()
    progress("publishing", 0.0)
    candidate = Candidate(
        **publishing.store(registry, token, model_bytes(model)),
        data_revision=revision,
        last_item_key=last_item_key,
        overrides=effective.overrides,
        configured=effective.configured,
        report=report,
    )
    patiently(
        lambda: publishing.register(registry, settings, token, candidate, live),
        _PUBLISH_WAIT_SECONDS,
        *(Busy, Unreachable),
    )


def assist() -> None:
    """The part of every rank but the first, under `torchrun`. It needs no database."""
    try:
        inputs: Any = distributed.from_first(None)
        inputs.train()
    except RuntimeError as error:  # As when the first rank stops, having given its reason.
        raise FairtailError(f"Rank {distributed.rank()} stopped: {error}") from None


def train_now(
    database: Database,
    settings: Settings,
    requested: Mapping[str, Any],
    *,
    reset: bool = False,
    progress: Progress = no_progress,
) -> Job:
    """Run a job in this process, as `fairtail train` does."""
    registry = Registry(database, settings)
    with leases.Lease(database, settings.home) as lease:

        def report(stage: str, done: float) -> None:
            if lease.lost:
                raise publishing.LeaseLost
            lease.report(stage, done)
            progress(stage, done)

        with database.write() as connection:
            _clear_the_way(connection, settings)
            lease.take(connection, queue.add(connection, "command", dict(requested), reset))
        try:
            lease.start_renewing()
            attempt(registry, settings, lease.token, report)
        except KeyboardInterrupt:
            lease.end("cancelled", "It was interrupted.")
            raise
        except Exception as error:
            lease.end("failed", explain(error))
            raise
        finally:
            publishing.clean_up(registry, lease.token)
    with database.read() as connection:
        return queue.get_job(connection, lease.job.job_id)


def explain(error: Exception) -> str:
    """A failed job's reason. The text of an unexpected error could hold anything, so not that."""
    if isinstance(error, FairtailError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Training ran out of memory. Lower dimensions, or give the trainer more."
    return f"Training failed with {type(error).__name__}. The trainer's log has the details."


def _clear_the_way(connection: sa.Connection, settings: Settings) -> None:
    job = leases.active_job(connection, settings.home)
    if job and job.status == "running":
        raise Conflict(
            f"Job {job.job_id} is already running ({job.stage}). Wait for it, or stop it with "
            f"`fairtail jobs cancel {job.job_id}`."
        )
    if job:  # A worker would have taken it by now.
        queue.cancel(connection, job.job_id, "`fairtail train` ran instead.")
