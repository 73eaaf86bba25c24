"""The processes behind `fairtail serve`."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import uvicorn
from threadpoolctl import threadpool_limits
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from fairtail.errors import BadInput, FairtailError
from fairtail_service.api.access import is_loopback
from fairtail_service.api.limits import IDLE_SECONDS
from fairtail_service.api.request_metrics import shared_between_workers
from fairtail_service.errors import Unavailable
from fairtail_service.jobs.worker import working
from fairtail_service.logs import configure_logs
from fairtail_service.server.app import create_app
from fairtail_service.server.gateway import Gateway
from fairtail_service.server.protocol import Protocol
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database

SHUTDOWN_SECONDS = 10
_RETRY_SECONDS = 1
_STOPS = signal.SIGINT, signal.SIGTERM

logger = logging.getLogger(__name__)


def announce(url: str) -> None:
    print(f"Serving on {url}", flush=True)


def serve(
    settings: Settings,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    *,
    with_worker: bool = True,
    access_log: bool = False,
    on_listening: Callable[[str], None] = announce,
) -> None:
    """Returns after SIGINT or SIGTERM, once the requests under way have their answers."""
    keys = {"FAIRTAIL_API_KEY": settings.api_key, "FAIRTAIL_ADMIN_KEY": settings.admin_key}
    unset = " and ".join(name for name, key in keys.items() if not key)
    if unset and not is_loopback(host):
        raise BadInput(f"Other machines could reach {host}. Set {unset}, or leave out --host.")
    configure_logs()
    config = uvicorn.Config(
        partial(_worker_app, settings, access_log),
        factory=True,
        workers=workers,
        lifespan="on",
        http=Protocol,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
    )
    with _listen(host, port) as listener:
        # Here a bad URL gives one line; in a worker it would give a traceback.
        Database.open(settings).close()
        # Even at low priority, a trainer on every CPU makes requests wait for its time slices.
        with working(settings, spare_cpus=1) if with_worker else nullcontext():
            address = f"[{host}]" if ":" in host else host
            on_listening(f"http://{address}:{listener.getsockname()[1]}")
            if workers == 1:
                _run_here(config, listener)
            else:
                _supervise(config, listener)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise FairtailError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None


def _run_here(config: uvicorn.Config, listener: socket.socket) -> None:
    server = uvicorn.Server(config)
    # uvicorn raises the signal again when it is done. By default that would end the process
    # before the training worker has stopped.
    for stop in _STOPS:
        signal.signal(stop, server.handle_exit)
    server.run([listener])


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # While we hold a worker's end of its pipe too, its death during a ping looks like a hang.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    with shared_between_workers():
        supervisor = _Supervisor(config, sockets=[listener])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise FairtailError("A worker could not start. The log above says why.")


def _worker_app(settings: Settings, access_log: bool) -> Gateway:
    configure_logs()
    # A request's products are tiny, and spinning BLAS threads would starve other workers.
    threadpool_limits(1, "blas")
    # While a thread rebuilds the state, a request waits this long each time it needs the GIL.
    sys.setswitchinterval(0.0005)
    # A batch of events is thousands of objects that are soon freed, with no need to collect.
    gc.set_threshold(50_000)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[parent], daemon=True).start()
        return create_app(settings, access_log=access_log, start=_once_the_database_answers)
    return create_app(settings, access_log=access_log)


def _once_the_database_answers[T](load: Callable[[], T]) -> T:
    """If a replacement worker failed to start, the supervisor would stop those that serve too."""
    # uvicorn's handlers only act once it has started. Until then there is nothing to finish.
    handlers = {stop: signal.signal(stop, signal.SIG_DFL) for stop in _STOPS}
    cause = None
    try:
        while True:
            try:
                loaded = load()
            except Unavailable as error:
                if str(error) != cause:
                    logger.warning("This worker waits to start. %s", cause := str(error))
            else:
                logger.info("This worker has started.")
                return loaded
            time.sleep(_RETRY_SECONDS)
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker that outlived a killed supervisor would keep the port from its successor."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
