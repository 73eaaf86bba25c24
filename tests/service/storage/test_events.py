from concurrent.futures import ThreadPoolExecutor

from fairtail.data.events import NO_TIME
from fairtail_service.storage import changes, event_scan
from fairtail_service.storage.changes import data_changed_since
from fairtail_service.storage.event_scan import load_events
from fairtail_service.storage.events import Event
from fairtail_service.storage.items import item_keys
from tests.support.tables import event_rows


def test_a_change_holds_all_that_a_worker_needs(store):
    added = store.post(("ann", "mug", 5, "view"), ("a/b", "mug", 6, "", 4.5, 2.0, "e1"))
    users, items = store.users(), store.read(item_keys)
    assert added[:3] == ([users["ann"], users["a/b"]], [items["mug"]] * 2, [True, True])
    [change] = store.read(changes.since, 0)
    assert change.payload == {
        "users": users,
        "items": items,
        "events": [
            [users["ann"], items["mug"], 5, "view", None, None],
            [users["a/b"], items["mug"], 6, "", 4.5, 2],
        ],
    }


def test_an_event_is_its_id_or_else_its_fields(store):
    named, plain = Event("a", "x", 1, "view", 0.1, event_id="e1"), Event("a", "y", 1, "view", 0.1)
    assert store.post(named, plain, named, plain).new == [True, True, False, False]
    repeats = [
        named._replace(time=2),
        named._replace(event_id=None),
        plain._replace(event_id="e2"),
    ]
    assert store.post(*repeats)[2:] == ([False] * 3, None)
    others = [named._replace(event_id="e3"), plain._replace(type="cart"), plain._replace(rating=2)]
    assert store.post(*others).new == [True] * 3
    assert len(store.events()) == 5


def test_the_same_events_from_several_writers_are_stored_once(store):
    batches = [[(f"u{n}", f"i{n % 3}", at) for n in range(20)] for at in range(5)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda batch: store.post(*batch), sorted(batches * 4))
    assert sum(sum(added.new) for added in results) == len(store.events()) == 100


def test_loading_orders_rows_by_real_id_and_hides_those_of_users(store, monkeypatch):
    monkeypatch.setattr(event_scan, "_STRETCH", 2)
    assert len(store.read(load_events)) == 0
    posted = [
        ("zed", "y", 1_700_000_000_123, "view", 4.5, None),
        ("zed", "y", 2, "", None, -1.0),
        ("zed", "é", NO_TIME, "a, b", None, 2.0**70),
        ("bob", "Z", 3, "view", 1.0, None),
        ("ann", "y", 4, "", None, None),
    ]
    store.post(*posted)
    store.put({"item_id": "unsold"})
    events, keys = store.read(load_events), store.users()
    assert events.user_ids == [str(keys[name]) for name in ("ann", "bob", "zed")]
    assert events.item_ids == ["Z", "y", "é"]
    assert set(event_rows(events)) == {
        (str(keys[user]), item, None if time == NO_TIME else time, *rest)
        for user, item, time, *rest in posted
    }


def test_only_a_change_to_the_data_calls_for_a_retrain(store):
    revision = store.post(("a", "x", 1)).change.revision
    store.write(changes.record, "promotion")
    store.post(("a", "x", 1))
    assert not store.read(data_changed_since, revision)
    assert store.read(data_changed_since, revision - 1)
    store.write(lambda connection: connection.execute(changes.changes.delete()))
    assert store.read(data_changed_since, revision - 1)
