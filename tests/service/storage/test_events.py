from concurrent.futures import ThreadPoolExecutor

from fairtail.data.events import NO_TIME
from fairtail_service.storage import changes, event_scan, events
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
    assert store.post(*repeats)[2:4] == ([False] * 3, None)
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
    loaded, keys = store.read(load_events), store.users()
    assert loaded.user_ids == [str(keys[name]) for name in ("ann", "bob", "zed")]
    assert loaded.item_ids == ["Z", "y", "é"]
    assert set(event_rows(loaded)) == {
        (str(keys[user]), item, None if time == NO_TIME else time, *rest)
        for user, item, time, *rest in posted
    }


def test_a_scan_on_several_connections_keeps_to_its_snapshot(store, monkeypatch):
    monkeypatch.setattr(event_scan, "_STRETCH", 2)
    monkeypatch.setattr(event_scan, "cpu_count", lambda: 3)
    store.post(*((f"u{n}", "x", n) for n in range(200)))

    def scan_after_a_write(connection):
        changes.latest_revision(connection)
        store.post(*((f"u{n}", "y", n) for n in range(200)))
        return event_scan.scan_events(connection)

    assert store.read(scan_after_a_write).time.tolist() == list(range(200))
    assert sorted(store.read(event_scan.scan_events).time) == sorted([*range(200)] * 2)


def test_only_a_change_to_the_data_calls_for_a_retrain(store):
    revision = store.post(("a", "x", 1)).change.revision
    store.write(changes.record, "promotion")
    store.post(("a", "x", 1))
    assert not store.read(data_changed_since, revision)
    assert store.read(data_changed_since, revision - 1)
    store.write(lambda connection: connection.execute(changes.changes.delete()))
    assert store.read(data_changed_since, revision - 1)


def test_events_with_no_time_keep_their_order_and_are_never_duplicates(store, monkeypatch):
    clock = iter([5000, 5000, 4990])  # The last request is on a replica whose clock is behind.
    monkeypatch.setattr(events, "now_ms", clock.__next__)
    five, one, other = ("a", "x", None, "", 5), ("a", "x", None, "", 1), ("a", "y", None)
    store.post(("a", "x", 10**12), five, other, one, one)
    store.post(other, five)
    store.post(one)
    times = [(event.item_id, event.time, event.rating) for event in store.events()]
    assert times == [
        *(("x", 5000 + order, rating) for order, rating in enumerate([5, 1, 1, 5, 1])),
        ("x", 10**12, None),
        ("y", 5000, None),
        ("y", 5003, None),
    ]


def test_an_event_with_no_time_follows_one_of_its_pair_that_is_dated_ahead(store, monkeypatch):
    monkeypatch.setattr(events, "now_ms", lambda: 5000)
    ahead = 8 * 3_600_000
    store.post(("a", "x", ahead, "purchase"))
    store.post(("a", "x", None, "dislike"), ("a", "y", None))
    times = [(event.item_id, event.time) for event in store.events()]
    assert times == [("x", ahead), ("x", ahead + 1), ("y", 5000)]


def test_equal_events_with_no_time_from_several_writers_are_all_stored(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: store.post(*[("a", "x", None)] * 10), range(12)))
    assert len({event.time for event in store.events()}) == 120


def test_the_change_log_is_bounded_in_bytes_and_keeps_the_latest_whole(store, monkeypatch):
    monkeypatch.setattr(changes, "KEPT_BYTES", 100_000)
    for batch in range(30):
        change = store.post(*[(f"u{n}", "x", batch) for n in range(300)]).change
    payloads = store.read(lambda connection: connection.execute(changes.changes.select()).all())
    assert 80_000 < sum(len(row.payload) for row in payloads) < 120_000
    assert store.read(changes.since, 0) is None
    assert len(store.read(changes.since, change.revision - 5)) == 5
