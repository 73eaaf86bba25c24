"""Who is running a job, and what becomes of the job when they die.

The holder renews a lease in SQL, which is all that other hosts can see. It also locks a file,
which the system releases at its death, so on its own host nobody has to wait for the lease to end.
"""

import logging
import os
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

import sqlalchemy as sa
from filelock import FileLock, Timeout

from fairtail_service.errors import Unavailable
from fairtail_service.jobs import queue
from fairtail_service.jobs.queue import Job, Status, jobs
from fairtail_service.registry import orphan_artifacts, versions
from fairtail_service.storage.database import Database, patiently
from fairtail_service.storage.schema import now_ms

log = logging.getLogger(__name__)

LEASE_MS = 30_000
MOST_ATTEMPTS = 3
_RENEW_SECONDS = 0.5
_REPORT_SECONDS = 10


class Lease:
    """The right to run one job, kept alive by a thread until the `with` block ends."""

    job: Job

    def __init__(self, database: Database, home: Path) -> None:
        if os.name != "posix":  # A job relies on process groups, niceness and `sysconf`.
            raise Unavailable("Training runs on Linux and macOS. On Windows, use WSL 2.")
        self.token = uuid.uuid4().hex
        self.lost = False
        self._database = database
        self._lock = FileLock(_lock_path(home, self.token))
        self._progress = {"stage": "starting", "progress": 0.0}
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        self._lock.acquire()
        return self

    def __exit__(self, *_error: object) -> None:
        self._released.set()
        if self._heartbeat.is_alive():
            self._heartbeat.join()
        self._lock.release()
        # If the job's end could not be recorded, the free lock stays as the sign of it.
        with suppress(Unavailable), self._database.read() as connection:
            if queue.leased_job(connection, self.token) is None:
                Path(self._lock.lock_file).unlink(missing_ok=True)

    def take(self, connection: sa.Connection, job: Job) -> None:
        """The caller holds `versions.lock`, and has seen that the job is queued."""
        lease = {"lease": self.token, "lease_until": now_ms() + LEASE_MS}
        start = {"status": "running", "started_at": now_ms(), "attempts": job.attempts + 1}
        queue.update(connection, job.job_id, **lease, **start, **self._progress, reason=None)
        orphan_artifacts.add(connection, artifact_name(self.token))
        self.job = queue.get_job(connection, job.job_id)

    def start_renewing(self) -> None:
        self._heartbeat.start()

    def report(self, stage: str, done: float) -> None:
        self._progress = {"stage": stage, "progress": done}

    def end(self, status: Status, reason: str) -> None:
        """Record how the job ended, if it is still ours. `queued` hands it back."""

        def record() -> None:
            with self._database.write() as connection:
                versions.lock(connection)
                if job := queue.leased_job(connection, self.token):
                    _end(connection, job, status, reason)

        try:
            patiently(record, _REPORT_SECONDS, Unavailable)
        except Unavailable as error:
            log.error("The end of job %d (%s) was not recorded. %s", self.job.job_id, reason, error)

    def _keep_renewing(self) -> None:
        ours = jobs.update().where(jobs.c.lease == self.token)
        while not self.lost and not self._released.wait(_RENEW_SECONDS):
            renewal = ours.values(lease_until=now_ms() + LEASE_MS, **self._progress)
            with suppress(Unavailable), self._database.write() as connection:
                self.lost = connection.execute(renewal).rowcount == 0


def artifact_name(token: str) -> str:
    """Each attempt has a file of its own, so one that was taken over can overwrite nothing."""
    return f"{token}.safetensors"


def running_lease(connection: sa.Connection) -> sa.Row[str, int] | None:
    running = sa.select(jobs.c.lease, jobs.c.lease_until).where(jobs.c.status == "running")
    return connection.execute(running).first()


def is_abandoned(connection: sa.Connection, home: Path) -> bool:
    held = running_lease(connection)
    return held is not None and (held.lease_until < now_ms() or _is_free(home, held.lease))


def active_job(connection: sa.Connection, home: Path) -> Job | None:
    """The active job, once one whose holder has died is dealt with. Takes `versions.lock`."""
    versions.lock(connection)
    job = queue.active_job(connection)
    if job and (held := running_lease(connection)) and is_abandoned(connection, home):
        # Whoever killed `fairtail train` would not expect a server to carry on with it.
        status: Status = "failed" if job.origin == "command" else "queued"
        _end(connection, job, status, "The process that ran it was killed or lost.")
        _lock_path(home, held.lease).unlink(missing_ok=True)
        return queue.active_job(connection)
    return job


def _end(connection: sa.Connection, job: Job, status: Status, reason: str) -> None:
    if status != "queued":
        queue.finish(connection, job.job_id, status, reason=reason)
    elif job.attempts < MOST_ATTEMPTS:
        waiting = {"status": status, "lease": None, "stage": None, "progress": 0.0}
        queue.update(connection, job.job_id, **waiting, reason=reason)
    else:
        reason += f" Gave up after {job.attempts} attempts."
        queue.finish(connection, job.job_id, "failed", reason=reason)


def _lock_path(home: Path, token: str) -> Path:
    return home / "jobs" / f"{token}.lock"


def _is_free(home: Path, token: str) -> bool:
    if not _lock_path(home, token).exists():  # The holder is on another host.
        return False
    try:
        with FileLock(_lock_path(home, token), timeout=0):
            return True
    except Timeout:
        return False
