"""The process in which a worker runs one job. It yields to serving, and dies with the worker.

It reads its orders from standard input, and reports on standard output, a JSON array a line.
"""

import json
import logging
import os
import pickle
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_NICENESS = 10


def main() -> None:
    # Before the imports: they take a second of CPU, and threads keep the priority they began with.
    os.nice(_NICENESS)
    with suppress(OSError):  # If memory runs out, Linux should kill this and not the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    settings, token, spared = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever a library prints must not pass for a report.

    def report(*message: object) -> None:
        print(json.dumps(message), file=reports)

    @lru_cache(maxsize=1)  # The worker may share a process with the API, so repeats are left out.
    def report_percent(stage: str, percent: int) -> None:
        report(stage, percent / 100)

    from fairtail.compute import spare_cpus
    from fairtail.errors import FairtailError
    from fairtail_service.jobs.training import attempt, explain
    from fairtail_service.logs import configure_logs
    from fairtail_service.registry.store import Registry
    from fairtail_service.storage.database import Database

    configure_logs()
    spare_cpus(spared)
    try:
        database = Database.open(settings)
        attempt(
            Registry(database, settings),
            settings,
            token,
            lambda stage, done: report_percent(stage, int(done * 100)),
        )
        database.close()
    except Exception as error:
        if not isinstance(error, FairtailError):
            logging.getLogger(__name__).exception("Training failed.")
        report(explain(error))


def _exit_with_parent() -> None:
    os.read(0, 1)  # Nothing more is sent, so this returns when the pipe's other end closes.
    os._exit(1)


if __name__ == "__main__":
    main()
