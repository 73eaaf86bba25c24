import time
from contextlib import closing

import pytest
import sqlalchemy as sa

from fairtail.files.event_file import open_events
from fairtail_service.settings import Settings
from fairtail_service.storage.changes import changes
from fairtail_service.storage.database import Database
from fairtail_service.storage.event_import import import_events
from fairtail_service.storage.merges import merges
from tests.support.calls import list_for, ok, post_event, refused, top
from tests.support.planted import group_of
from tests.support.service import open_client

NOON = "2024-05-01T12:00:00Z"


@pytest.fixture
def merged(database_url, tmp_path):
    """Ann bought tea, and looked at a mug before she logged in."""
    with open_client(Settings(home=tmp_path, database_url=database_url)) as client:
        post_event(client, "ann", "tea", type="purchase", quantity=2)
        post_event(client, "visitor-17", "mug", type="view", timestamp=NOON)
        assert merge(client, "visitor-17", "ann") == 1
        yield client


def merge(client, visitor, user):
    return ok(client.post(f"/users/{user}/merge", json={"from": visitor}))["moved"]


def items_of(client, user):
    return [event["item_id"] for event in ok(client.get(f"/users/{user}"))["events"]]


def traces(client):
    with client.app.state.context.database.read() as connection:
        log = b"".join(connection.scalars(sa.select(changes.c.payload)))
        return f"{connection.execute(merges.select()).all()} {log}"


def test_a_merge_moves_the_events_once(merged):
    first, second = ok(merged.get("/users/ann"))["events"]
    assert (first["item_id"], first["timestamp"], second["quantity"]) == ("mug", NOON, 2)
    assert not post_event(merged, "visitor-17", "mug", type="view", timestamp=NOON)["accepted"]
    assert merge(merged, "visitor-17", "ann") == 0
    refused(merged.get("/users/visitor-17"), 404)
    refused(merged.post("/users/ann/merge", json={"from": "ann"}), 422)


def test_erasing_the_account_erases_its_visitors_even_after_a_second_merge(merged):
    post_event(merged, "visitor-17", "pot")
    assert merge(merged, "ann", "a%2Fb") == 2
    assert "visitor-17" in traces(merged)
    ok(merged.delete("/users/a%2Fb"))
    refused(merged.get("/users/visitor-17"), 404)
    assert "visitor-17" not in traces(merged) and "ann" not in traces(merged)


def test_erasing_the_visitor_takes_only_their_events_from_the_account(merged):
    ok(merged.delete("/users/visitor-17"))
    assert items_of(merged, "ann") == ["tea"] and "visitor-17" not in traces(merged)


def test_lists_follow_a_merge_and_its_erasure_at_once(client):
    post_event(client, "ann", "i0-0")
    alone = top(client, "ann")
    for number in range(4):
        post_event(client, "visitor", f"i2-{number}")
    merge(client, "visitor", "ann")
    assert group_of(top(client, "ann")[0]) == "2" and "i2-0" not in top(client, "ann", k=100)
    assert list_for(client, "visitor")["source"] == "popular"
    ok(client.delete("/users/visitor"))
    assert top(client, "ann") == alone


def test_the_api_key_may_merge_but_not_read(tmp_path):
    settings = Settings(
        home=tmp_path, api_key="the-key-for-the-shop", admin_key="the-key-for-admins"
    )
    with open_client(settings, headers={"Authorization": "Bearer the-key-for-the-shop"}) as client:
        assert merge(client, "visitor", "ann") == 0
        for path in ("/users/ann", "/items", "/placements"):
            refused(client.get(path), 403)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_merge_or_an_erasure_during_an_import_is_told_why_it_must_wait(
    merged, database_url, tmp_path
):
    def meanwhile(_):
        time.sleep(1.1)  # Until the import is older than any brief write.
        post_event(merged, "visitor-18", "pot")
        login = merged.post("/users/ann/merge", json={"from": "visitor-18"})
        for answer in login, merged.delete("/users/ann"):
            assert "An import is running" in refused(answer, 503)
            assert answer.headers["Retry-After"]

    (file := tmp_path / "events.csv").write_text("user,item\nvisitor-18,cup\n")
    with (
        closing(Database(database_url)) as database,
        open_events(file, {}) as rows,
        database.write() as connection,
    ):
        import_events(connection, rows, meanwhile)
    assert merge(merged, "visitor-18", "ann") == 2


def test_ids_are_compared_exactly_even_where_they_look_alike(empty_client):
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    post_event(empty_client, composed, composed)
    post_event(empty_client, decomposed, decomposed)
    for user in composed, decomposed:
        assert items_of(empty_client, user) == [user]
