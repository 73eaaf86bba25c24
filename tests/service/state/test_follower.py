"""Changes that another process makes, as one worker sees them."""

import sqlite3
import threading
import weakref
from contextlib import closing

import numpy as np
import pytest

from fairtail.data import histories
from fairtail.data.clock import DAY
from fairtail.data.fields import now as now_ms
from fairtail.files.item_file import open_items
from fairtail_service.bias.yardstick import yardstick_of
from fairtail_service.settings import Settings
from fairtail_service.state.memory import Memory
from fairtail_service.storage import changes
from fairtail_service.storage.database import Database
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.events import Event, add_events
from fairtail_service.storage.item_import import import_items
from fairtail_service.storage.items import items
from tests.support.calls import list_for, ok, post_event, put_item, refused, retrain, top
from tests.support.service import eventually, open_client, stock_shop


@pytest.fixture
def settings(shop_home):
    return Settings(home=shop_home)


@pytest.fixture
def elsewhere(settings):
    with closing(Database.open(settings)) as database:
        yield database


def state_of(client):
    return client.app.state.context.state


def await_version(client, version):
    eventually(lambda: client.get("/readyz").json().get("model_version") == version)


def test_every_kind_of_change_reaches_another_worker(database_url, tmp_path):
    settings = Settings(home=tmp_path, database_url=database_url)
    with open_client(settings) as writer, open_client(settings) as reader:
        stock_shop(settings)
        await_version(reader, 1)
        first, second, *_ = top(reader, "u0-0")
        post_event(writer, "u0-0", first)
        put_item(writer, second, available=False)
        ok(writer.put("/weights/sale", json={"i3-9": 1}))
        ok(writer.delete("/users/u1-0"))
        eventually(lambda: list_for(reader, "u1-0")["source"] == "popular")
        eventually(lambda: reader.get("/recommend/u0-0?weights=sale").is_success)
        assert not {first, second} & set(top(reader, "u0-0", k=100))


def test_a_write_takes_in_those_committed_just_before_it(client, elsewhere):
    with elsewhere.write() as connection:
        add_events(connection, [Event("new", "i0-0", 1)])
    post_event(client, "new", "i0-1")
    assert len(top(client, "new", k=100)) == 98


def test_a_gap_in_the_log_is_made_good_by_a_reload(client, elsewhere):
    with elsewhere.write() as connection:
        add_events(connection, [Event("new", "i0-0", 1)])
        connection.execute(changes.changes.delete())
    eventually(lambda: list_for(client, "new")["source"] == "personal")


def test_history_that_is_posted_late_is_as_old_as_after_a_restart(client, elsewhere):
    start = now_ms() - 400 * DAY
    for days in [0, 300], range(1, 300):
        with elsewhere.write() as connection:
            add_events(connection, [Event(f"d{day}", "i0-0", start + day * DAY) for day in days])
        eventually(lambda days=days: state_of(client).memory.key_of(f"d{days[-1]}"))

    def age():
        memory = state_of(client).memory
        keys, rows = map(memory.key_of, ("d50", "d250")), np.arange(1000, dtype=np.int32)
        old, new = (memory.histories.of(key, rows)["liked_at"][0] for key in keys)
        return new - old

    eventually(lambda: age() == 200 * DAY)


def test_what_an_undo_removed_is_gone_though_the_model_knows_it(client, elsewhere):
    memory = state_of(client).memory
    with elsewhere.write() as connection:
        theirs = events.c.user_key == memory.key_of("u0-0")
        connection.execute(events.delete().where(theirs))
        connection.execute(events.delete().where(events.c.item_key == memory.item_keys["i1-0"]))
        connection.execute(items.delete().where(items.c.id == "i1-0"))
        changes.record(connection, "reload")
    eventually(lambda: list_for(client, "u0-0")["source"] == "popular")
    assert "i1-0" not in top(client, "u0-0", k=100)
    refused(client.get("/similar/i1-0"), 404)


def test_events_and_erasures_apply_during_a_reload_and_survive_it(client, elsewhere, monkeypatch):
    loaded, finish, load = threading.Event(), threading.Event(), Memory.__init__

    def load_slowly(*arguments):
        load(*arguments)
        loaded.set()
        finish.wait(30)

    def shown():
        return list_for(client, "new")["source"], list_for(client, "u0-0")["source"]

    monkeypatch.setattr(Memory, "__init__", load_slowly)
    before = state_of(client).memory
    with elsewhere.write() as connection:
        changes.record(connection, "reload")
    assert loaded.wait(30)
    post_event(client, "new", "i0-0")
    ok(client.delete("/users/u0-0"))
    assert shown() == ("personal", "popular") and state_of(client).memory is before
    finish.set()
    eventually(lambda: state_of(client).memory is not before)
    assert shown() == ("personal", "popular")


def test_too_many_fresh_events_are_packed_away(settings, monkeypatch):
    monkeypatch.setattr(histories, "LEAST_OVERGROWTH", 0)
    with open_client(settings) as client:
        before = state_of(client).memory
        batch = [{"user_id": "fan", "item_id": f"i0-{n % 9}", "timestamp": n} for n in range(6000)]
        ok(client.post("/events", json=batch))
        assert len(top(client, "fan", k=100)) == 91
        eventually(lambda: state_of(client).memory is not before)
        assert not state_of(client).memory.histories.overgrown
        assert len(top(client, "fan", k=100)) == 91


def test_a_promotion_keeps_the_histories_and_frees_the_old_model(client, settings):
    memory, old = state_of(client).memory, weakref.ref(state_of(client).live.ranker.model)
    await_version(client, retrain(settings, seed=1))
    assert state_of(client).memory is memory
    eventually(lambda: old() is None)


def test_each_kind_of_change_refreshes_only_its_own_state(client):
    state = state_of(client)
    ok(client.put("/weights/kept", json={"i0-0": 1}))
    put_item(client, "i0-0", title="green cup", value=3)
    live, memory, kept = state.live, state.memory, state.uploads["kept"]
    post_event(client, "u0-0", "i0-1")
    put_item(client, "i0-0", value=3)
    assert state.live is live
    ok(client.put("/weights/other", json={"i0-1": 1}))
    put_item(client, "i0-0", value=4)
    assert state.live is not live and state.memory is memory and state.uploads["kept"] is kept
    assert state.live.ranker.index.arrays.text is live.ranker.index.arrays.text
    ok(client.put("/weights/kept", json={"i3-9": 1}))
    assert top(client, "u0-0", weights="kept", alpha=1, k=1) == ["i3-9"]


def test_a_model_with_another_rule_reads_the_stored_events_by_it(client, settings):
    post_event(client, "new", "i0-0", type="glance")
    assert list_for(client, "new")["source"] == "personal"
    await_version(client, retrain(settings, type_weights={"glance": 0}))
    assert list_for(client, "new")["source"] == "popular"


def test_lists_keep_coming_while_the_database_is_locked(client, shop_home):
    with closing(sqlite3.connect(shop_home / "fairtail.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        response = client.post("/events", json={"user_id": "new", "item_id": "i0-0"})
        assert refused(response, 503) and response.headers["Retry-After"]
        assert list_for(client, "new")["source"] == "popular"
    assert post_event(client, "new", "i0-0")["accepted"] == 1


def test_with_only_a_damaged_model_the_service_starts_says_why_and_recovers(settings, shop_home):
    for file in [*shop_home.glob("models/*"), *shop_home.glob("cache/*")]:
        file.write_bytes(b"damaged")
    with open_client(settings) as client:
        assert "checksum" in refused(client.get("/readyz"), 503)
        await_version(client, retrain(settings, seed=1))


def test_a_change_of_stock_keeps_the_ranker_and_shows_at_once(client):
    first, live = top(client, "u0-0")[0], state_of(client).current
    assert yardstick_of(live).available.sum() == 100
    put_item(client, first, available=False)
    assert first not in top(client, "u0-0", k=100)
    assert state_of(client).current is live
    assert yardstick_of(live).available.sum() == 99


def test_an_import_of_items_keeps_the_histories(client, elsewhere, tmp_path):
    first, second, *_ = top(client, "u0-0")
    memory, path = state_of(client).memory, tmp_path / "items.csv"
    path.write_text(f"item_id,title,available\n{first},Gone,false\nfresh,Just in,true\n")
    with open_items(path, {}) as rows, elsewhere.write() as connection:
        import_items(connection, rows, sync=False)
    eventually(lambda: top(client, "u0-0")[0] == second)
    assert "fresh" in top(client, "u0-0", k=200) and state_of(client).memory is memory


def test_new_items_join_a_large_catalogue_in_place_until_its_spare_rows_run_out(
    settings, monkeypatch
):
    monkeypatch.setattr("fairtail_service.state.live.QUICKLY_MADE", 0)
    monkeypatch.setattr("fairtail_service.state.live._SPARE_SHARE", 0.03)
    monkeypatch.setattr("fairtail.ranking.weights.QUICKLY_MADE", 0)
    with open_client(settings) as client:
        ok(client.put("/weights/sale", json={"awaited": 1}))
        put_item(client, "i0-0", categories=["cups"])
        state, live = state_of(client), state_of(client).live
        put_item(client, "cup", title="Green cup", categories=["cups"])
        assert live.ranker.trials.rows.tolist() == [live.ranker.index.row_of("cup")]
        post_event(client, "u0-0", "clicked")
        post_event(client, "u0-1", "clicked")
        assert ok(client.get("/items/clicked"))["likes"] == 2
        assert top(client, "nobody", category="cups") == ["i0-0", "cup"]
        assert ok(client.get("/similar/cup"))["items"][0]["item_id"].startswith("i0-")
        assert "clicked" not in top(client, "u0-0", k=200)
        assert len(top(client, "nobody", k=200)) == yardstick_of(live).available.sum() == 102
        assert state.live is live

        put_item(client, "awaited", title="Sale cup")
        assert top(client, "u0-0", weights="sale", alpha=1, k=1) == ["awaited"]
        live = state.live
        for number in range(4):
            assert state.live is live
            put_item(client, f"new{number}", title="Mug")
        assert state.live is not live and len(top(client, "nobody", k=200)) == 107
