import threading

import pytest

from fairtail import compute


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({}, None),
    ],
)
def test_the_quota_is_read_from_either_kind_of_cgroup(tmp_path, files, cpus):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert compute.cpu_quota(tmp_path) == cpus


def test_threads_follow_a_containers_limit_and_not_its_host(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("200000 100000")
    monkeypatch.setattr(compute, "_CGROUP", tmp_path)
    monkeypatch.setattr(compute, "_usable_cpus", compute._usable_cpus.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    done = compute.in_blocks(lambda *block: (block, threading.get_ident()), 999, 10)
    assert compute.cpu_count() == 2 and len({thread for _, thread in done}) <= 2
    assert [row for block, _ in done for row in range(*block)] == list(range(999))
