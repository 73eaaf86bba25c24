"""Callers that keep coming while a test breaks things, and ways to watch processes."""

import os
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from typing import NamedTuple

import httpx
import psutil
import pytest

from tests.support.service import FAIRTAIL, eventually

ENDLESS = {"model": "rankals", "dimensions": 256, "epochs": 2000}
"""Training settings that take far longer than any test waits."""
TRAIN_ENDLESSLY = ["train", *(f"--set={name}={value}" for name, value in ENDLESS.items())]


class Answer(NamedTuple):
    status: int | None  # None if there was no answer.
    seconds: float
    body: object


class Traffic:
    """A reader and a writer for each server, until the `with` block ends."""

    def __init__(self, *servers, pause=0.02):
        self.lists, self.writes = [], []
        self.acknowledged, self.unconfirmed = [], []  # Events.
        self._pause = pause
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=[call, server.url])
            for server in servers
            for call in (self._read, self._write)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_error):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def wait_for(self, lists=0, writes=0):
        """Until that many more requests have ended, in whatever way."""
        lists, writes = lists + len(self.lists), writes + len(self.writes)
        eventually(lambda: len(self.lists) >= lists and len(self.writes) >= writes, 60)

    def failures(self):
        return [answer for answer in self.lists + self.writes if not _is_success(answer)]

    def _repeat(self, call, url):
        with httpx.Client(base_url=url, timeout=30, trust_env=False) as http:
            while not self._stopping.wait(self._pause):
                call(http)

    def _read(self, http):
        self.lists.append(_ask(http, "GET", f"/recommend/u0-{len(self.lists) % 40}"))

    def _write(self, http):
        # Each event has a user of its own, so a user's count of events tells the whole story.
        events = [
            {"user_id": name, "event_id": name, "item_id": "i0-0", "type": "impression"}
            for name in (f"visitor-{uuid.uuid4().hex}" for _ in range(3))
        ]
        answer = _ask(http, "POST", "/events", json=events)
        (self.acknowledged if _is_success(answer) else self.unconfirmed).extend(events)
        self.writes.append(answer)


def _is_success(answer):
    return answer.status is not None and answer.status < 300


def _ask(http, method, path, **options):
    started = time.monotonic()
    try:
        response = http.request(method, path, **options)
    except httpx.TransportError as error:
        return Answer(None, time.monotonic() - started, error)
    return Answer(response.status_code, time.monotonic() - started, response.json())


def stored_visits(site):
    """The user of each stored event that `Traffic` sent, sorted."""
    from fairtail_service.storage.event_scan import load_events
    from fairtail_service.storage.users import user_keys

    names = {str(key): name for name, key in site.read(user_keys).items()}
    events = site.read(load_events)
    users = (names[events.user_ids[row]] for row in events.user)
    return sorted(user for user in users if user.startswith("visitor-"))


def users_of(events):
    return sorted(event["user_id"] for event in events)


def trainer_of(parent):
    """Wait for the training process below a process."""

    def find():
        for child in psutil.Process(parent.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if "fairtail_service.jobs.trainer" in child.cmdline():
                    return child
        return None

    return eventually(find, 30)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def start_command():
    """`start_command("worker", home=home)` gives a process, which is killed after the test."""
    processes = []

    def start(*arguments, home, **variables):
        variables |= {"FAIRTAIL_HOME": home}
        processes.append(
            subprocess.Popen(
                [*FAIRTAIL, *arguments],
                env=os.environ | {name: str(value) for name, value in variables.items()},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
