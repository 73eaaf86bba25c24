import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from fairtail import compute

CALLEE = "from fairtail.compute import kernel\nfrom fairtail.step import STEP\n@kernel\n"
CALLER = "from fairtail.compute import kernel\nfrom fairtail.callee import inner\n@kernel\n"


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    write({"own": "3:cpu,cpuacct:/shop/api\n2:memory:/other\n0::/shop/api"})
    monkeypatch.setattr(compute, "_CGROUP", tmp_path)
    monkeypatch.setattr(compute, "_OWN_CGROUPS", tmp_path / "own")
    return write


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000", "other/cpu.max": "100000 100000"}, None),
        ({"shop/cpu.max": "300000 100000", "shop/api/cpu.max": "max 100000"}, 3),
        ({"shop/cpu.max": "300000 100000", "shop/api/cpu.max": "50000 100000"}, 1),
        ({"cpu/shop/cpu.cfs_quota_us": "100000", "cpu/shop/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ({}, None),
    ],
)
def test_the_quota_is_the_least_of_our_cgroups_of_either_kind(cgroups, files, cpus):
    cgroups(files)
    assert compute.cpu_quota() == cpus


def test_the_kernel_cache_follows_other_files_and_survives_damage(tmp_path):
    def run():
        code = "from fairtail.caller import outer; print(outer(10), len(outer.stats.cache_hits))"
        variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables).split()

    def damage(pattern, change):
        for file in tmp_path.rglob(pattern):
            file.write_bytes(change(file.read_bytes()))

    package = tmp_path / "fairtail"
    package.mkdir()
    for name in ("compute.py", "kernel_cache.py"):
        shutil.copy(Path(compute.__file__).with_name(name), package)
    (package / "__init__.py").touch()
    (package / "step.py").write_text("STEP = 1")
    (package / "callee.py").write_text(CALLEE + "def inner(x): return x + STEP")
    (package / "caller.py").write_text(CALLER + "def outer(x): return inner(x)")
    assert (run(), run()) == ([b"11", b"0"], [b"11", b"1"])
    (package / "step.py").write_text("STEP = 2")
    assert run() == [b"12", b"0"]
    damage("*.nbc", lambda sound: sound[:500] + bytes(100) + sound[600:])
    assert run() == [b"12", b"0"]
    damage("*.nbi", lambda sound: sound[:40])
    assert (run(), run()) == ([b"12", b"0"], [b"12", b"1"])


def test_threads_follow_a_containers_limit_and_not_its_host(cgroups, monkeypatch):
    cgroups({"cpu.max": "200000 100000"})
    monkeypatch.setattr(compute, "_usable_cpus", compute._usable_cpus.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    done = compute.in_blocks(lambda *block: (block, threading.get_ident()), 999, 10)
    assert compute.cpu_count() == 2 and len({thread for _, thread in done}) <= 2
    assert [row for block, _ in done for row in range(*block)] == list(range(999))
