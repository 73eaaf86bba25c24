"""Damaged model files, full disks and promotion after promotion, under traffic."""

# `eventually` is done with each lambda before its loop moves on.
# ruff: noqa: B023

import shutil

import psutil

from fairtail_service.registry import versions
from fairtail_service.storage.event_scan import load_events
from tests.support.planted import taste_groups
from tests.support.registry import FAST
from tests.support.servers import filled
from tests.support.service import TRAINING_SECONDS, eventually, run_cli
from tests.support.traffic import Traffic

WIDE = FAST | {"dimensions": 128, "epochs": 1}


def served_version(server):
    return server.http.get("/recommend/u0-0").json()["model_version"]


def test_a_damaged_model_is_refused_and_the_last_good_one_serves(open_site, start_server):
    site = open_site()
    site.train(), site.train(FAST | {"seed": 1}), site.registry.rollback()
    server = start_server(site.home, "--no-worker")
    sound = site.file_of(2).read_bytes()

    with Traffic(server) as traffic:
        for damaged in (sound[:-1], sound[:-1] + bytes([sound[-1] ^ 1])):
            site.file_of(2).write_bytes(damaged)
            refusal = server.http.post("/models/2/promote")
            assert refusal.status_code == 409 and "checksum" in refusal.json()["detail"]
        # As if another host had promoted it, just before the damage.
        site.write(versions.make_live, 2)
        eventually(lambda: "checksum" in server.log.read_text())
        traffic.wait_for(lists=5)
    assert not traffic.failures()
    assert {answer.body["model_version"] for answer in traffic.lists} == {1}

    server.stop()
    shutil.rmtree(site.home / "cache")
    server = start_server(site.home, "--no-worker")
    assert served_version(server) == 1

    site.file_of(2).write_bytes(sound)
    server.http.post("/models/2/promote").raise_for_status()
    assert served_version(server) == 2


def test_a_full_disk_gives_clear_errors_and_leaves_nothing(
    open_site, small_disk, start_server, tmp_path
):
    site = open_site(small_disk / "home", likes=taste_groups(users=500, likes=3))
    site.train(WIDE)
    server = start_server(site.home)
    export = tmp_path / "export.csv"
    export.write_text("user,item\n" + "".join(f"new{n},i0-{n % 25}\n" for n in range(100_000)))
    before = len(site.read(load_events))

    with Traffic(server, pause=0.3) as traffic:
        with filled(small_disk, leaving=site.versions()[1].size_bytes * 3 // 4):
            job_id = server.http.post("/retrain").json()["job_id"]
            eventually(lambda: site.job(job_id).finished_at, TRAINING_SECONDS)
            imported = run_cli("import", "events", export, home=site.home)
        assert site.job(job_id).status == "failed"
        assert "disk is full" in site.job(job_id).reason
        assert imported.returncode == 1 and "Traceback" not in imported.stderr
        assert "disk is full" in imported.stderr
        assert list(site.versions()) == [1] and not site.stray_files()
        server.http.post("/events", json={"user_id": "u", "item_id": "i0-0"}).raise_for_status()

    assert {answer.status for answer in traffic.lists} == {200}
    assert {answer.status for answer in traffic.failures()} <= {503}
    assert len(site.read(load_events)) == before + len(traffic.acknowledged) + 1
    assert site.train(WIDE).promoted


def test_twenty_promotions_fail_no_request_and_leak_no_memory(open_site, start_server):
    site = open_site(likes=taste_groups(users=2000, likes=2))
    for seed in range(2):
        site.train(WIDE | {"seed": seed})
    server = start_server(site.home, "--no-worker", "--workers", "2")
    family = psutil.Process(server.process.pid).children
    memory = []

    def mapped_models(process):
        return [part.path for part in process.memory_maps() if "/site/cache/" in part.path]

    def all_serve(version):
        copy = str(site.home / "cache" / site.versions()[version].checksum)
        return [mapped_models(process) for process in family()].count([copy]) == 2

    with Traffic(server, server) as traffic:
        for promotion in range(26):
            version = promotion % 2 + 1
            server.http.post(f"/models/{version}/promote").raise_for_status()
            # Both workers map the one file, and so share its memory. No old model stays mapped.
            eventually(lambda: all_serve(version), 30)
            memory.append(sum(process.memory_info().rss for process in family()))

    assert not traffic.failures()
    assert {answer.body["model_version"] for answer in traffic.lists} == {1, 2}
    # After six to warm up. Keeping each model would add 20 of them in each of two workers.
    assert min(memory[-3:]) - memory[5] < 5 * site.versions()[1].size_bytes
