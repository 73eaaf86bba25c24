"""PostgreSQL and Redis stopped and frozen, under traffic to two replicas."""

# `eventually` is done with each lambda before its loop moves on.
# ruff: noqa: B023

from statistics import median

import pytest
import redis

from tests.support.servers import new_database
from tests.support.service import TRAINING_SECONDS, eventually
from tests.support.traffic import Traffic, stored_visits, users_of

# Far above a list's usual time on a busy machine, and below every timeout that could delay one.
UNDELAYED_SECONDS = 0.2


@pytest.fixture
def site(open_site, own_postgres, own_redis):
    site = open_site(database_url=new_database(own_postgres), redis_url=own_redis.url)
    site.train()
    return site


@pytest.fixture
def replicas(site, start_server, tmp_path):
    replicas = [start_server(tmp_path / "other host", "--no-worker", **shared(site))]
    replicas.append(start_server(site.home, **shared(site)))
    yield replicas
    for server in replicas:
        log = server.log.read_text()
        assert "-secret" not in log and "Traceback" not in log


def shared(site):
    return site.variables | {"FAIRTAIL_ARTIFACT_URL": site.home / "models"}


def assert_every_list_is_counted(traffic, replicas):
    for server in replicas:
        eventually(lambda: server.http.get("/metrics/bias").json()["lists"] == len(traffic.lists))


def test_nothing_is_lost_when_redis_is_stopped_frozen_or_flushed(site, replicas, own_redis):
    first, second = replicas

    def carry_on(user):
        """A click on one replica reaches the other's lists."""
        already = len(traffic.lists)
        top = lambda: second.http.get(f"/recommend/{user}?preview=true").json()["items"][0]  # noqa: E731
        clicked = top()["item_id"]
        first.http.post("/events", json={"user_id": user, "item_id": clicked}).raise_for_status()
        eventually(lambda: top()["item_id"] != clicked)
        first.http.get("/metrics/bias").raise_for_status()
        traffic.wait_for(lists=20, writes=10)
        assert median(answer.seconds for answer in traffic.lists[already:]) < UNDELAYED_SECONDS

    with Traffic(*replicas) as traffic:
        carry_on("u1-0")
        with redis.Redis.from_url(own_redis.url) as client:
            client.flushall()
        carry_on("u1-1")
        with own_redis.frozen():
            carry_on("u1-2")
        with own_redis.stopped():
            carry_on("u1-3")
        carry_on("u1-4")

    assert not traffic.failures()
    assert stored_visits(site) == users_of(traffic.acknowledged)
    assert_every_list_is_counted(traffic, replicas)


def test_lists_keep_coming_while_postgresql_is_stopped_or_frozen(site, replicas, own_postgres):
    with Traffic(*replicas) as traffic:
        for outage in (own_postgres.stopped, own_postgres.frozen):
            with outage():
                already = len(traffic.lists)
                traffic.wait_for(lists=40, writes=6)
                refusal = replicas[0].http.post("/events", json={"user_id": "u", "item_id": "i"})
                assert refusal.status_code == 503 and "Retry-After" in refusal.headers
                assert replicas[0].http.get("/readyz").status_code == 200
                during = [answer.seconds for answer in traffic.lists[already:]]
                assert median(during) < UNDELAYED_SECONDS
            for server in replicas:
                event = {"user_id": "u1-0", "item_id": "i1-0"}
                eventually(lambda: server.http.post("/events", json=event).is_success, 20)
        job_id = replicas[0].http.post("/retrain").json()["job_id"]

    eventually(lambda: site.job(job_id).promoted, TRAINING_SECONDS)
    assert {answer.status for answer in traffic.lists} == {200}
    assert {answer.status for answer in traffic.failures()} == {503}
    assert max(answer.seconds for answer in traffic.writes) < 10
    assert "-secret" not in str(traffic.failures())
    assert set(users_of(traffic.acknowledged)) <= set(stored_visits(site))
    assert_every_list_is_counted(traffic, replicas)
