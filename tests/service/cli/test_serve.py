import csv
import io
import json
import socket
import sqlite3
from contextlib import closing

import psutil
import pyarrow.parquet as pq
import pytest

from fairtail.errors import BadInput, FairtailError
from fairtail_service.lists.batch import write_lists
from fairtail_service.server.processes import serve
from fairtail_service.settings import Settings
from tests.support.calls import list_for, ok, post_event, top
from tests.support.service import eventually, run_cli


def test_sigterm_lets_a_request_finish_and_keeps_the_counts(start_server, shop_home, request):
    server = start_server(shop_home)
    post_event(server.http, "100%25", "i0-0")
    assert list_for(server.http, "100%25")["source"] == "personal"
    server.http.get("/recommend/ann?k=0")

    body = json.dumps({"user_id": "late", "item_id": "i0-0"}).encode()
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as slow:
        slow.sendall(
            b"POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
        )
        assert b"100 Continue" in slow.recv(1000)
        server.process.terminate()
        listening = psutil.Process(server.process.pid).net_connections
        eventually(lambda: all(link.status != "LISTEN" for link in listening()))
        slow.sendall(body)
        assert b"200 OK" in slow.recv(1000)
    assert server.process.wait(30) == 0

    lines = [line for line in server.log.read_text().splitlines() if "Serving on" not in line]
    assert [entry["status"] for entry in map(json.loads, lines) if "route" in entry] == [422]
    client = request.getfixturevalue("client")
    assert client.get("/metrics/bias").json()["lists"] == 1
    assert list_for(client, "late")["source"] == "personal"


def test_workers_follow_each_other_and_end_with_their_supervisor(start_server, shop_home):
    server = start_server(shop_home, "--workers", "2", "--no-worker")
    eventually(lambda: server.log.read_text().count("Loaded a model") == 2, 60)
    server.http.headers["Connection"] = "close"
    post_event(server.http, "new", "i0-0")
    eventually(lambda: all(list_for(server.http, "new")["source"] == "personal" for _ in range(20)))
    workers = psutil.Process(server.process.pid).children()
    server.process.kill()
    eventually(lambda: all(not p.is_running() or p.status() == "zombie" for p in workers), 30)


def test_a_server_answers_every_kind_of_request_without_torch(start_server, shop_home):
    # With this variable, Python writes a line to standard error for each module that it imports.
    server = start_server(shop_home, PYTHONPROFILEIMPORTTIME=1)
    list_id = list_for(server.http, "u0-0", explain=True)["list_id"]
    post_event(server.http, "u0-0", "novelty", list_id=list_id)
    ok(server.http.post("/recommend", json={"history": ["i0-0"]}))
    ok(server.http.put("/weights/sale", json={"i0-0": 1}))
    ok(server.http.post("/models/1/promote"))
    for path in ("/similar/novelty", "/items/i0-0", "/models", "/jobs", "/metrics", "/"):
        server.http.get(path).raise_for_status()
    imported = {line.rpartition("|")[2].strip() for line in server.log.read_text().splitlines()}
    assert "numba" in imported and "torch" not in imported


def test_a_worker_that_cannot_start_ends_the_server_with_an_error(shop_home):
    with closing(sqlite3.connect(shop_home / "fairtail.db")) as database, database:
        database.execute("DELETE FROM secret")
    result = run_cli("serve", "--port", 0, "--workers", 2, "--no-worker", home=shop_home)
    assert result.returncode == 1 and "A worker could not start" in result.stderr


def test_a_busy_port_gives_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_cli("serve", "--port", taken.getsockname()[1], home=tmp_path)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "in use" in line and "--port" in line


@pytest.mark.parametrize(
    ("keys", "missing"),
    [
        ({}, "FAIRTAIL_API_KEY and FAIRTAIL_ADMIN_KEY"),
        ({"api_key": "a"}, "FAIRTAIL_ADMIN_KEY"),
        ({"admin_key": "b"}, "FAIRTAIL_API_KEY"),
    ],
)
def test_another_address_needs_both_keys(tmp_path, keys, missing):
    with pytest.raises(BadInput, match=f"Set {missing},"):
        serve(Settings(home=tmp_path, **keys), "0.0.0.0", 0, on_listening=pytest.fail)


def test_recommend_prints_what_the_api_serves(client, shop_home):
    post_event(client, "a/b", "i2-0")
    users = ["u0-0", "a/b", "stranger"]
    result = run_cli("recommend", *users, "--k", "3", "--alpha", "0.5", home=shop_home)
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == ["user_id", "rank", "item_id", "score"]
    assert [row[:3] for row in rows] == [
        [user, str(rank), item]
        for user in users
        for rank, item in enumerate(top(client, user, k=3, alpha=0.5), 1)
    ]
    assert "stranger" in result.stderr


def test_with_no_user_named_everyone_gets_a_list_but_the_erased(client, shop_home, tmp_path):
    client.delete("/users/u0-0")
    write_lists(Settings(home=shop_home), None, {"k": 1000}, tmp_path / "lists.parquet")
    users = pq.read_table(tmp_path / "lists.parquet")["user_id"].to_pylist()
    assert len(users) == 159 * 90 and "u0-0" not in users


@pytest.mark.parametrize(
    ("options", "cause"), [({"k": 0}, "k"), ({"weights": "sale"}, "sale"), ({"alpha": 2}, "alpha")]
)
def test_a_bad_option_writes_no_file(shop_home, tmp_path, options, cause):
    with pytest.raises(BadInput, match=cause):
        write_lists(Settings(home=shop_home), None, options, tmp_path / "lists.csv")
    assert not (tmp_path / "lists.csv").exists()


def test_recommend_with_no_model_says_to_train(tmp_path):
    with pytest.raises(FairtailError, match="fairtail train"):
        write_lists(Settings(home=tmp_path), None, {}, None)
