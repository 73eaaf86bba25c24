"""Processes that are killed, under traffic."""

# `eventually` is done with each lambda before its loop moves on.
# ruff: noqa: B023

import multiprocessing
import random
import time
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import psycopg
import pytest

from fairtail_service.jobs import queue
from fairtail_service.server.processes import serve
from tests.support.registry import FAST
from tests.support.servers import spare_port
from tests.support.service import TRAINING_SECONDS, eventually
from tests.support.traffic import (
    ENDLESS,
    TRAIN_ENDLESSLY,
    Traffic,
    has_exited,
    stored_visits,
    trainer_of,
    users_of,
)


@contextmanager
def api_to_be_killed(site):
    """A server forked from a process that has done its imports, since those are most of a start."""
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload([serve.__module__])
    port = spare_port()
    options = {"port": port, "with_worker": False}
    process = forks.Process(target=serve, args=[site.settings], kwargs=options)
    process.start()
    try:
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", kill=process.kill)
    finally:
        process.kill()
        process.join()


def test_every_acknowledged_event_survives_twenty_kills_of_the_api(open_site, start_server):
    site = open_site()
    site.train()
    moments = random.Random(0)
    acknowledged, unconfirmed = [], []
    for _ in range(20):
        with api_to_be_killed(site) as server, Traffic(server, server, pause=0.001) as traffic:
            eventually(lambda: len(traffic.acknowledged) >= 12, 60)
            time.sleep(moments.uniform(0, 0.05))
            server.kill()
        acknowledged += traffic.acknowledged
        unconfirmed += traffic.unconfirmed

    stored = stored_visits(site)
    assert unconfirmed
    assert set(users_of(acknowledged)) <= set(stored)
    assert len(stored) % 3 == 0, "a request was stored in part"

    # A caller that got no answer sends its events again.
    server = start_server(site.home, "--no-worker")
    for start in range(0, len(unconfirmed), 100):
        server.http.post("/events", json=unconfirmed[start : start + 100]).raise_for_status()
    assert stored_visits(site) == users_of(acknowledged + unconfirmed)


def test_a_killed_trainer_is_replaced_and_the_live_model_is_untouched(open_site, start_server):
    site = open_site()
    site.train()
    live_file = site.file_of(1).read_bytes()
    server = start_server(site.home)

    with Traffic(server, pause=0.1) as traffic:
        job_id = server.http.post("/retrain", json=ENDLESS).json()["job_id"]
        for attempt in (1, 2, 3):
            eventually(lambda: site.job(job_id).attempts == attempt)
            trainer = trainer_of(server.process)
            trainer.kill()
            eventually(lambda: has_exited(trainer))
        eventually(lambda: site.job(job_id).status == "failed")

    assert "killed" in server.http.get(f"/jobs/{job_id}").json()["reason"]
    assert not traffic.failures()
    assert {answer.body["model_version"] for answer in traffic.lists} == {1}
    assert site.file_of(1).read_bytes() == live_file
    assert psutil.Process(server.process.pid).children() == []


@pytest.mark.parametrize("victim", ["trainer", "worker"])
def test_a_kill_while_publishing_leaves_one_version_and_no_orphan(
    victim, open_site, postgres_url, start_server, start_command
):
    site = open_site(database_url=postgres_url)
    site.train()
    server = start_server(site.home, "--no-worker", **site.variables)
    worker = start_command("worker", home=site.home, **site.variables)

    with Traffic(server, pause=0.1) as traffic:
        # With this table locked, the trainer stores its file and then waits inside the transaction.
        with psycopg.connect(postgres_url) as blocker:
            blocker.execute("LOCK TABLE versions IN SHARE MODE")
            job_id = server.http.post("/retrain").json()["job_id"]
            trainer = trainer_of(worker)
            eventually(lambda: is_waiting_for_a_lock(site), TRAINING_SECONDS)
            assert len(site.stray_files()) == 1
            (trainer if victim == "trainer" else worker).kill()
            eventually(lambda: has_exited(trainer))
            assert list(site.versions()) == [1]
        if victim == "worker":
            start_command("worker", home=site.home, **site.variables)
        eventually(lambda: site.job(job_id).status == "succeeded", TRAINING_SECONDS)
        eventually(lambda: traffic.lists[-1].body["model_version"] == 2)

    assert not traffic.failures()
    assert (site.job(job_id).attempts, sorted(site.versions())) == (2, [1, 2])
    eventually(lambda: not site.stray_files())


def is_waiting_for_a_lock(site):
    waits = "SELECT 1 FROM pg_locks WHERE relation = 'versions'::regclass AND NOT granted"
    return site.read(lambda connection: connection.exec_driver_sql(waits).first())


def test_a_killed_train_command_can_be_run_again_at_once(open_site, start_command):
    site = open_site()
    command = start_command(*TRAIN_ENDLESSLY, home=site.home)
    eventually(lambda: site.read(queue.active_job), 60)
    command.kill()
    command.wait()

    assert site.train(FAST).promoted
    assert (site.job(1).status, site.job(1).reason) == (
        "failed",
        "The process that ran it was killed or lost.",
    )
    assert not list((site.home / "jobs").iterdir())
