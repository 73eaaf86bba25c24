import json
import logging

import pytest

from fairtail_service.api import limits
from fairtail_service.logs import JsonFormatter
from fairtail_service.settings import Settings
from fairtail_service.state.live import Live
from tests.support.calls import ok, refused
from tests.support.service import open_client

JSON = {"Content-Type": "application/json"}
EVENT = {"user_id": "ann", "item_id": "tea"}
OPEN = {"GET /healthz", "GET /readyz"}
FOR_THE_API_KEY = {
    "GET /recommend/1",
    "POST /recommend",
    "GET /similar/1",
    "POST /events",
    "POST /users/1/merge",
}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_every_documented_route_needs_its_key(shop_home):
    with open_client(Settings(home=shop_home, api_key="shop", admin_key="boss")) as client:
        for template, operations in ok(client.get("/openapi.json"))["paths"].items():
            path = "/".join("1" if "{" in part else part for part in template.split("/"))
            for method in map(str.upper, operations):
                keys = [{}, bearer("wrong"), bearer("shop"), bearer("boss")]
                statuses = [client.request(method, path, headers=key) for key in keys]
                refusals = [r.status_code if r.status_code in (401, 403) else 0 for r in statuses]
                route = f"{method} {path}"
                if route in OPEN:
                    assert refusals == [0, 0, 0, 0]
                else:
                    assert refusals == [401, 401, 0 if route in FOR_THE_API_KEY else 403, 0], route
        refused(client.get("/recommend/ann"), 401)
        ok(client.get("/recommend/ann", headers=bearer("shop") | {"Host": "shop.example"}))


@pytest.mark.parametrize("keys", [{"api_key": "only"}, {"admin_key": "only"}])
def test_one_key_closes_every_route(shop_home, keys):
    with open_client(Settings(home=shop_home, **keys)) as client:
        for headers in [{}, {"Authorization": "Bearer "}]:
            refused(client.get("/recommend/ann", headers=headers), 401)
            refused(client.get("/weights", headers=headers), 401)
        status = client.get("/weights", headers=bearer("only")).status_code
        assert status == (200 if "admin_key" in keys else 403)


def test_with_no_keys_only_this_machines_own_pages_are_served(client):
    for headers in [
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example:8000"},
    ]:
        refused(client.get("/recommend/ann", headers=headers), 403)
        refused(client.post("/retrain", headers=headers), 403)
        refused(client.post("/events", json=EVENT, headers=headers), 403)
    assert ok(client.get("/jobs"))[0]["job_id"] == 1
    for host in ["localhost:8000", "127.0.0.1:8000", "[::1]:8000", "[::1]"]:
        ok(client.post("/events", json=EVENT, headers={"Host": host, "Origin": f"http://{host}"}))
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/docs", headers=link).is_success
    refused(client.get("/docs", headers=link | {"Sec-Fetch-Dest": "iframe"}), 403)


def test_bad_parameters_are_named(client):
    for query in ["k=0", "k=1001", "alpha=nan", "alpha=2", "alhpa=1", "tag=a/b", "offset=-1"]:
        name = query.partition("=")[0]
        assert name in refused(client.get(f"/recommend/ann?{query}"), 422)
    assert "'k'" in refused(client.post("/recommend?k=5", json={}), 422)
    assert "NUL" in refused(client.get("/recommend/a%00"), 422)
    assert "256" in refused(client.get(f"/recommend/{'a' * 257}"), 422)
    assert "/docs" in refused(client.get("/recomend/ann"), 404)


def test_bad_bodies_are_named(client):
    for body, cause in [
        ('{"user_id": "a", "item_id": "b", "ratng": 1}', "ratng"),
        ('{"user_id": "a", "item_id": "b", "rating": NaN}', "rating"),
        ('{"user_id": "a", "item_id": "b", "quantity": 1e999}', "quantity"),
        ('{"user_id": "a", "item_id": "b", "timestamp": "1/2/2024"}', "timestamp"),
        ('{"user_id": "a\\u0000", "item_id": "b"}', "NUL"),
        ('{"user_id": "\\ud800", "item_id": "b"}', "broken character"),
        ('{"user_id": "a", "item_id": "b", "\\ud800": 1}', "string"),
        ('{"user_id": 1.5, "item_id": "b"}', "whole number"),
        ('{"user_id": true, "item_id": "b"}', "whole number"),
        ('{"user_id": "a"', "not JSON"),
        ("", "required"),
    ]:
        assert cause in refused(client.post("/events", content=body, headers=JSON), 422), body
    for body in [b"[" * 100_000, b"\xff\xfe{", b"9" * 5000]:
        assert client.post("/events", content=body, headers=JSON).is_client_error
    assert "Content-Type" in refused(client.post("/events", content=json.dumps(EVENT)), 415)
    for body in [
        '{"a": NaN}',
        '{"a": "1"}',
        '{"a": true}',
        '{"": 1}',
        "{}",
        "[1]",
        "{",
        "[" * 9999,
    ]:
        refused(client.put("/weights/w", content=body, headers=JSON), 422)
    refused(client.put("/items", content='[{"item_id": 1, "value": NaN}]', headers=JSON), 422)


def test_each_limit_admits_its_size_and_refuses_one_more(client):
    for method, path, limit, body_of in [
        ("POST", "/events", limits.BATCH, lambda size: [EVENT] * size),
        ("PUT", "/items", limits.BATCH, lambda size: [{"item_id": "tea"}] * size),
        ("POST", "/recommend", limits.HISTORY, lambda size: {"history": ["tea"] * size}),
        ("POST", "/recommend", limits.LISTED_IDS, lambda size: {"candidates": ["tea"] * size}),
        ("POST", "/recommend", limits.LISTED_IDS, lambda size: {"exclude": ["tea"] * size}),
    ]:
        ok(client.request(method, path, json=body_of(limit)))
        assert str(limit) in refused(client.request(method, path, json=body_of(limit + 1)), 422)
    too_long = b" " * (limits.BODY_BYTES + 1)
    for announced_or_not in [too_long, iter([too_long])]:
        assert "MiB" in refused(client.post("/events", content=announced_or_not, headers=JSON), 413)


def test_a_fault_is_logged_under_the_request_id_and_kept_from_the_caller(
    client, caplog, monkeypatch
):
    monkeypatch.setattr(Live, "person", lambda *_: 1 / 0)
    caplog.handler.setFormatter(JsonFormatter())
    with caplog.at_level(logging.INFO, "fairtail_service"):
        response = client.get("/recommend/secret-user", headers={"X-Request-Id": "trace-1"})
    assert "division" not in refused(response, 500)
    assert response.headers["X-Request-Id"] == "trace-1"
    fault, request = map(json.loads, caplog.text.splitlines())
    assert fault["request_id"] == request["request_id"] == "trace-1"
    assert "ZeroDivisionError" in fault["error"]
    assert (request["route"], request["status"]) == ("/recommend/{user}", 500)
    assert "secret-user" not in caplog.text


def test_only_a_path_that_exists_answers_405(client):
    for path in ["/models/rollback", "/recommend/ann/more", "/dashboard/anything"]:
        assert "no such route" in refused(client.post(path), 404)
    response = client.post("/weights/sale")
    assert (response.status_code, response.headers["Allow"]) == (405, "PUT, DELETE")
