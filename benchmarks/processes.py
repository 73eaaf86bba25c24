"""Real `fairtail` commands and servers, and the load on them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import psutil

from benchmarks.data import PAPER_GAMMA, RESULTS, files_of, item_files_of

FAIRTAIL = [sys.executable, "-m", "fairtail_service"]
SERVER_CPU, CLIENT_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
_SCRIPT = Path(__file__).with_name("requests.lua")


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


class Load(NamedTuple):
    per_second: float
    p99_ms: float


class Server(NamedTuple):
    url: str
    startup_seconds: float
    process: psutil.Process


def environment(home: Path) -> dict[str, str]:
    """With none of the developer's own settings, which may name a real database."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("FAIRTAIL_")}
    return own | {"FAIRTAIL_HOME": str(home)}


def run(home: Path, *arguments: object) -> Cost:
    start = time.perf_counter()
    command = [*FAIRTAIL, *map(str, arguments)]
    with (RESULTS / "commands.log").open("a") as log:
        process = psutil.Popen(command, env=environment(home), stdout=log, stderr=log)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed: see {log.name}.")
    return Cost(time.perf_counter() - start, peak / 1e9)


def trained_home(name: str) -> Path:
    """The data, imported and trained with the defaults. It is kept for later runs."""
    home = RESULTS / "homes" / name
    if not home.exists():
        shutil.rmtree(draft := home.with_suffix(".draft"), ignore_errors=True)
        draft.mkdir(parents=True)
        for path in files_of(name):
            run(draft, "import", "events", path)
        for path in item_files_of(name):
            run(draft, "import", "items", path)
        run(draft, "train", *([f"--set=gamma={PAPER_GAMMA[name]}"] if name in PAPER_GAMMA else []))
        draft.rename(home)
    return home


@contextmanager
def scratch_home(like: Path | None = None) -> Iterator[Path]:
    RESULTS.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=RESULTS) as folder:
        if like:
            shutil.copytree(like, folder, dirs_exist_ok=True)
        yield Path(folder)


@contextmanager
def serving(command: Sequence[str], home: Path, *, pinned: bool = True) -> Iterator[Server]:
    """`command` takes `--port`. Pinned, it has one core, and the client has another."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, start = f"http://127.0.0.1:{port}", time.perf_counter()
    command = [*(_on(SERVER_CPU) if pinned else []), *command, "--port", str(port)]
    with (RESULTS / "commands.log").open("a") as log:
        process = subprocess.Popen(command, env=environment(home), stdout=log, stderr=log)
    try:
        while not _answers(f"{url}/healthz"):
            if process.poll() is not None:
                sys.exit(f"{' '.join(command)} failed: see {log.name}.")
            time.sleep(0.05)
        yield Server(url, time.perf_counter() - start, psutil.Process(process.pid))
    finally:
        process.terminate()
        process.wait()


def load(
    url: str,
    requests: Sequence[tuple[str, object]],
    seconds: int = 5,
    connections: int = 16,
    rate: float = 0,
    method: str = "POST",
) -> Load:
    """wrk sends the paths in turn, by `method` if they have a body. With no `rate`, flat out."""
    with TemporaryDirectory() as folder:
        listing = Path(folder, "requests")
        lines = (f"{path} {json.dumps(body) if body else ''}\n" for path, body in requests)
        listing.write_text("".join(lines))
        wrk = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", f"-s{_SCRIPT}"]
        pause_ms = str(1000 * connections / rate if rate else 0)
        command = [*_on(CLIENT_CPU), *wrk, url, "--", listing, pause_ms, method]
        output = subprocess.check_output(command, text=True)
    per_second, p99_ms, failed = map(float, output.splitlines()[-1].split())
    if failed:
        sys.exit(f"{failed:.0f} requests like {requests[0][0]} failed.")
    return Load(per_second, p99_ms)


def _on(cpu: int) -> list[str]:
    return ["taskset", "--cpu-list", str(cpu)]


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, timeout=600, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
