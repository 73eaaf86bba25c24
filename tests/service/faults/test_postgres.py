"""PostgreSQL behind a pooler, after a failover, with other defaults and with a stalled client."""

# `eventually` is done with each lambda before its loop moves on.

import subprocess
import sys

import psutil
import psycopg
import pytest
from psycopg import sql

from tests.support.calls import ok, post_event, refused
from tests.support.servers import new_database
from tests.support.service import eventually, run_cli
from tests.support.traffic import Traffic, has_exited, stored_visits, users_of

EVENT = {"user_id": "ann", "item_id": "i0-0"}
STALLING_REPLICA = """
import os, signal, sys
from fairtail_service.storage import bulk, changes, locks, users
from fairtail_service.storage.database import Database

def stall():
    os.kill(os.getpid(), signal.SIGSTOP)
    yield ("never-stored",)

with Database(sys.argv[1]).write() as connection:
    locks.live_write(connection)
    changes.record(connection, "reload")
    rows = stall() if sys.argv[2] == "in a COPY" else list(stall())
    bulk.insert(connection, users.users, ["id"], rows)
"""


def alter_database(url, change):
    """Its sessions are ended, so that they all start again with the change."""
    with psycopg.connect(url.rpartition("/")[0] + "/postgres", autocommit=True) as admin:
        name = url.rpartition("/")[2]
        admin.execute(sql.SQL("ALTER DATABASE {} " + change).format(sql.Identifier(name)))
        sessions = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = %s"
        admin.execute(sessions, [name])


@pytest.fixture
def url(own_postgres):
    return new_database(own_postgres)


@pytest.fixture
def site(open_site, url):
    site = open_site(database_url=url)
    site.train()
    return site


def test_everything_works_through_a_pooler_whatever_the_default_isolation(
    url, pooler, open_site, start_server, saved
):
    alter_database(url, "SET default_transaction_isolation = 'repeatable read'")
    pooled = pooler.url.removesuffix("postgres") + url.rpartition("/")[2]
    site = open_site(database_url=pooled)
    site.train()
    servers = [start_server(site.home, "--no-worker", **site.variables) for _ in range(2)]
    with Traffic(*servers, *servers, pause=0.001) as traffic:
        file = saved("user,item\nann,tea\n")
        run_cli("import", "events", file, home=site.home, **site.variables).check_returncode()
        ok(servers[0].http.delete("/users/ann"))
        traffic.wait_for(writes=100)
    assert not traffic.failures()
    assert stored_visits(site) == users_of(traffic.acknowledged)
    with psycopg.connect(pooled, autocommit=True, prepare_threshold=None) as neighbour:
        assert {neighbour.execute("SHOW lock_timeout").fetchone() for _ in range(9)} == {("0",)}


def test_a_replica_that_stalls_inside_a_write_holds_the_others_up_for_seconds(
    site, url, start_server
):
    server = start_server(site.home, "--no-worker", **site.variables)
    for where in ("between statements", "in a COPY"):
        command = [sys.executable, "-c", STALLING_REPLICA, url, where]
        with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as replica:
            try:
                eventually(lambda: replica.status() == psutil.STATUS_STOPPED, 120)
                assert "import" not in refused(server.http.post("/events", json=EVENT), 503)
                eventually(lambda: server.http.post("/events", json=EVENT).is_success, 20)
            finally:
                replica.resume()
            assert "The database is not available" in replica.stderr.read()


def test_a_read_only_database_gives_503s_and_shows_as_down_until_it_takes_writes(
    site, url, start_server
):
    server = start_server(site.home, **site.variables)
    alter_database(url, "SET default_transaction_read_only = on")
    assert "read-only" in refused(server.http.post("/events", json=EVENT), 503)
    refused(server.http.post("/retrain"), 503)
    assert "fairtail_database_up 0.0" in server.http.get("/metrics").text
    ok(server.http.get("/recommend/u0-0"))

    alter_database(url, "RESET default_transaction_read_only")
    post_event(server.http, "ann", "i0-0")
    assert "fairtail_database_up 1.0" in server.http.get("/metrics").text
    eventually(lambda: ok(server.http.get("/metrics/bias"))["lists"] == 1)
    assert "Traceback" not in server.log.read_text()


def test_a_worker_that_starts_during_an_outage_waits_for_the_database(site, url, start_server):
    def replace_a_worker(waits):
        alter_database(url, "ALLOW_CONNECTIONS false")
        worker = next(child for child in family() if "spawn_main" in str(child.cmdline()))
        worker.kill()
        eventually(lambda: has_exited(worker))
        eventually(lambda: logged("waits to start") >= waits, 150)
        ok(server.http.get("/recommend/u0-0", headers={"Connection": "close"}))

    def logged(text):
        return server.log.read_text().count(text)

    server = start_server(site.home, "--no-worker", "--workers", "2", **site.variables)
    family = psutil.Process(server.process.pid).children
    eventually(lambda: logged("has started") == 2, 120)
    replace_a_worker(waits=1)
    alter_database(url, "ALLOW_CONNECTIONS true")
    eventually(lambda: logged("has started") == 3, 120)
    replace_a_worker(waits=logged("waits to start") + 1)
    assert server.stop() == 0
