"""The service, in this process or as real `fairtail` commands."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace

import httpx
import numpy as np
import pytest

FAIRTAIL = [sys.executable, "-m", "fairtail_service"]
# A worker trains at low priority, so on a busy machine its trainer gets a tenth of a CPU or less.
TRAINING_SECONDS = 600
STOCKED_AT = 1_700_000_000_000


def eventually(check, seconds=10):
    """The first true result of `check()`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


def open_client(settings, **options):
    """Use it in a `with` block, which starts and stops the app."""
    from fastapi.testclient import TestClient

    from fairtail_service.server.app import create_app

    return TestClient(create_app(settings), base_url="http://localhost", **options)


def _with_offsets(model):
    """Offsets that favour rarer items, as a real shop's do. Planted groups would get none."""
    rarity = -np.log1p(model.popularity, dtype=np.float32)
    return replace(model, offsets=(rarity - rarity.mean()) / 5)


def stock_shop(settings, pairs=None):
    """Store likes (by default the planted taste groups) and make a quick model of them live."""
    from fairtail.model_file import model_bytes
    from fairtail_service.jobs import training
    from fairtail_service.storage.database import Database
    from fairtail_service.storage.events import Event, add_events
    from tests.support.planted import taste_groups

    pairs = taste_groups() if pairs is None else pairs
    events = [Event(*pair, time=STOCKED_AT + order) for order, pair in enumerate(pairs)]
    with closing(Database.open(settings)) as database, pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "model_bytes", lambda model: model_bytes(_with_offsets(model)))
        with database.write() as connection:
            add_events(connection, events)
        job = training.train_now(database, settings, {"preset": "fast"})
    assert job.promoted, job.reason


@pytest.fixture(scope="session")
def _stocked_home(tmp_path_factory):
    from fairtail_service.settings import Settings

    home = tmp_path_factory.mktemp("shop")
    # Session fixtures are made before the developer's own settings are cleared.
    stock_shop(Settings(home=home, database_url=None, redis_url=None, artifact_url=None))
    return home


@pytest.fixture
def shop_home(_stocked_home, tmp_path):
    """The test's own copy of a home with the planted groups and a live model."""
    return shutil.copytree(_stocked_home, tmp_path / "shop")


@pytest.fixture
def client(shop_home):
    from fairtail_service.settings import Settings

    with open_client(Settings(home=shop_home)) as client:
        yield client


@pytest.fixture
def empty_client(tmp_path):
    from fairtail_service.settings import Settings

    with open_client(Settings(home=tmp_path / "empty")) as client:
        yield client


def _environment(home, variables):
    return os.environ | {"FAIRTAIL_HOME": str(home)} | {k: str(v) for k, v in variables.items()}


def run_cli(*arguments, home, **variables):
    command = [*FAIRTAIL, *map(str, arguments)]
    return subprocess.run(
        command, env=_environment(home, variables), capture_output=True, text=True
    )


class Server:
    """`fairtail serve` on a spare port, in a process group of its own."""

    def __init__(self, log, home, arguments, variables):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*FAIRTAIL, "serve", "--port", "0", *arguments],
                env=_environment(home, variables),
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.http = httpx.Client(timeout=60, trust_env=False)

    def wait_until_up(self):
        self.url = self.http.base_url = eventually(self._printed_url, 120)
        self.http.get("/healthz", timeout=120).raise_for_status()

    def _printed_url(self):
        assert self.process.poll() is None, self.log.read_text()
        printed = re.search(r"Serving on (\S+)\n", self.log.read_text())
        return printed and printed[1]

    def stop(self):
        """SIGTERM, as a supervisor would send it. Gives the exit code."""
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def start_server(tmp_path):
    """`start_server(home, "--workers", "2", FAIRTAIL_API_KEY="k")`"""
    servers = []

    def start(home, *arguments, **variables):
        servers.append(Server(tmp_path / f"serve-{len(servers)}.log", home, arguments, variables))
        servers[-1].wait_until_up()
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
        server.http.close()
