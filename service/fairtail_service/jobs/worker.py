"""The training worker: it takes queued and scheduled jobs, and runs each in its own process."""

import json
import logging
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import IO, cast

import sqlalchemy as sa

from fairtail_service.errors import Unavailable
from fairtail_service.jobs import leases, publishing, queue
from fairtail_service.jobs.leases import Lease
from fairtail_service.registry.store import Registry
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_REST_SECONDS = 2
# -P keeps the working folder off the import path.
_TRAINER = [sys.executable, "-P", "-m", "fairtail_service.jobs.trainer"]


@contextmanager
def working(settings: Settings, spare_cpus: int = 0) -> Iterator[None]:
    """Work on a thread until the block ends. A job that is running then goes back in the queue."""
    with closing(Database.open(settings)) as database:
        worker = _Worker(database, settings, spare_cpus)
        thread = threading.Thread(target=worker.run, name="training worker")
        thread.start()
        try:
            yield
        finally:
            worker.stopping.set()
            thread.join()


class _Worker:
    def __init__(self, database: Database, settings: Settings, spare_cpus: int) -> None:
        self.stopping = threading.Event()
        self._database = database
        self._registry = Registry(database, settings)
        self._settings = settings
        self._spare_cpus = spare_cpus

    def run(self) -> None:
        failing = False
        while not self.stopping.wait(_REST_SECONDS if failing else _POLL_SECONDS):
            try:
                self._work_if_needed()
                failing = False
            except Exception as error:  # Whatever it is, the next job still needs a worker.
                if not failing:
                    unexpected = not isinstance(error, Unavailable)
                    log.warning("The training worker waits. %s", error, exc_info=unexpected)
                failing = True

    def _work_if_needed(self) -> None:
        with self._database.read() as connection:
            if not self._is_needed(connection):
                return
        with Lease(self._database, self._settings.home) as lease:
            with self._database.write() as connection:
                job = leases.active_job(connection, self._settings.home)
                if job is None and queue.retrain_is_due(connection, self._settings.retrain_every):
                    job = queue.add(connection, "schedule", {}, reset=False)
                queued = job if job and job.status == "queued" else None
                if queued:
                    lease.take(connection, queued)
            if queued:
                self._run_job(lease)
            publishing.clean_up(self._registry, lease.token)

    def _is_needed(self, connection: sa.Connection) -> bool:
        job = queue.active_job(connection)
        if job is None:
            return queue.retrain_is_due(connection, self._settings.retrain_every)
        return job.status == "queued" or leases.is_abandoned(connection, self._settings.home)

    def _run_job(self, lease: Lease) -> None:
        log.info("Training started.", extra={"job_id": lease.job.job_id})
        lease.start_renewing()
        failure = self._run_trainer(lease)
        # After a success or a cancellation the lease is gone, and these change nothing.
        if failure:
            lease.end("failed", failure)
        elif self.stopping.is_set():
            lease.end("queued", "Its worker was stopped.")
        else:
            lease.end("queued", "The trainer was killed, perhaps for lack of memory.")
        with self._database.read() as connection:
            job = queue.get_job(connection, lease.job.job_id)
        outcome = job.model_dump(
            include={"job_id", "status", "model_version", "promoted", "reason"}
        )
        trouble = job.status == "failed" or job.promoted is False
        log.log(logging.WARNING if trouble else logging.INFO, "Training ended.", extra=outcome)

    def _run_trainer(self, lease: Lease) -> str | None:
        """Give the trainer's reason, if it failed."""
        # In a process group of its own, so that Ctrl-C reaches only the worker.
        trainer = subprocess.Popen(
            _TRAINER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        with trainer, ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self._converse, trainer, lease)
            while not (reading.done() or lease.lost or self.stopping.is_set()):
                wait([reading], _POLL_SECONDS)
            trainer.kill()
            return reading.result()

    def _converse(self, trainer: subprocess.Popen[bytes], lease: Lease) -> str | None:
        orders, reports = cast(IO[bytes], trainer.stdin), cast(IO[bytes], trainer.stdout)
        # Not as arguments or variables, where other users could read the secrets.
        pickle.dump((self._settings, lease.token, self._spare_cpus), orders)
        orders.flush()
        for line in reports:
            match json.loads(line):
                case [stage, done]:
                    lease.report(stage, done)
                case [reason]:
                    return str(reason)
        return None
