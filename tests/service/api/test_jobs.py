# `eventually` is done with each lambda before its loop moves on.
# ruff: noqa: B023

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import TRAINING_SECONDS, eventually
from tests.support.traffic import Traffic


def test_a_job_is_queued_once_and_can_be_cancelled(client):
    first = client.post("/retrain", json={"seed": 7})
    job_id = first.json()["job_id"]
    assert (first.status_code, first.json()["status"]) == (202, "queued")
    assert client.post("/retrain").json() == first.json() == client.get("/jobs").json()[0]

    assert client.delete(f"/jobs/{job_id}").json()["status"] == "cancelled"
    assert client.delete(f"/jobs/{job_id}").status_code == 200
    assert client.post("/retrain").json()["job_id"] == job_id + 1


def test_a_finished_or_unknown_job_cannot_be_cancelled(client):
    assert client.delete("/jobs/1").status_code == 409
    assert client.delete("/jobs/99").status_code == 404
    assert client.get(f"/jobs/{10**30}").status_code == 404


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"artifact_url": "/tmp/x"}, "artifact_url"),
        ({"model": "../x"}, "model"),
        ({"model": ["mf"]}, "model"),
        ({"dimensions": 10**9}, "dimensions"),
        ({"debias": "macr"}, "debias"),
        ({"type_weights": {"view": -1}}, "type_weights.view"),
        ([], "body"),
    ],
)
def test_a_bad_body_queues_nothing(empty_client, body, named):
    refusal = empty_client.post("/retrain", json=body)
    assert refusal.status_code == 422 and named in refusal.json()["detail"]
    assert empty_client.get("/jobs").json() == []


def test_retrains_asked_of_two_replicas_at_once_make_one_job_and_fail_no_request(
    open_site, postgres_url, redis_url, start_server
):
    site = open_site(database_url=postgres_url, redis_url=redis_url)
    site.train()
    replicas = [start_server(site.home, **site.variables) for _ in range(2)]

    with Traffic(*replicas, pause=0.1) as traffic, ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda server: server.http.post("/retrain"), replicas * 3))
        assert {(answer.status_code, answer.json()["job_id"]) for answer in answers} == {(202, 2)}
        for server in replicas:
            eventually(lambda: server.http.get("/jobs/2").json()["promoted"], TRAINING_SECONDS)
            assert server.http.get("/recommend/u0-0").json()["model_version"] == 2

    assert not traffic.failures()
    assert (site.job(2).attempts, sorted(site.versions())) == (1, [1, 2])
