from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from fairtail_service.settings import Settings
from fairtail_service.storage.event_scan import load_events
from tests.support.calls import ids, list_for, ok, post_event, refused, retrain, top
from tests.support.planted import group_of
from tests.support.service import open_client, stock_shop


def stored(client):
    with client.app.state.context.database.read() as connection:
        return load_events(connection)


def test_a_clicked_item_is_gone_from_the_next_list_which_is_still_full(client):
    first = top(client, "u0-0")[0]
    assert post_event(client, "u0-0", first) == {"accepted": 1, "duplicates": 0}
    after = top(client, "u0-0")
    assert first not in after and len(after) == 10


def test_one_click_makes_a_stranger_personal(client):
    assert list_for(client, "new")["source"] == "popular"
    post_event(client, "new", "i2-3")
    answer = list_for(client, "new", k=5)
    assert answer["source"] == "personal"
    assert {group_of(item) for item in ids(answer)} == {"2"}


@pytest.mark.parametrize(("viewed", "bought"), ["01", "10"])
def test_a_purchase_outweighs_a_view(client, viewed, bought):
    post_event(client, "new", f"i{bought}-2", type="Purchase")
    post_event(client, "new", f"i{viewed}-2", type="view")
    assert {group_of(item) for item in top(client, "new", k=3)} == {bought}


def test_a_dislike_hides_the_item_and_an_impression_does_not(client):
    first, second, *_ = top(client, "new")
    post_event(client, "new", first, type="dislike")
    post_event(client, "new", second, type="impression")
    answer = list_for(client, "new")
    assert answer["source"] == "popular" and ids(answer)[0] == second


def test_an_event_on_an_unheard_of_item_is_served_at_once(client):
    post_event(client, "u0-0", "novelty")
    assert "novelty" not in top(client, "u0-0", k=1000)
    assert ok(client.get("/items/novelty"))["eligible"]
    assert "novelty" not in top(client, "u0-0", k=1000)
    assert "novelty" in top(client, "u0-1", k=1000)


def test_odd_ids_can_be_posted_served_and_erased(client):
    users = ["a/b", "007", "7", "Amélie", "%", "NA", "a b?#", "x\n", "x", "/", "🙂"]
    for user in users:
        assert list_for(client, user)["source"] == "popular"
        post_event(client, user, "i0-0")
    for user in users:
        answer = list_for(client, user)
        assert (answer["user_id"], answer["source"]) == (user, "personal")
        ok(client.delete(f"/users/{quote(user, safe='')}"))
        assert list_for(client, user)["source"] == "popular"


def test_a_whole_number_means_its_digits(client):
    post_event(client, 17850.0, "i0-0")
    post_event(client, 12345678901234567890123, 7)
    post_event(client, "12345678901234567890123", "i0-0")
    assert list_for(client, "17850")["source"] == "personal"
    assert ok(client.post("/recommend", json={"user_id": 17850}))["source"] == "personal"
    assert ok(client.get("/items/7"))["item_id"] == "7"
    assert "7" not in top(client, "12345678901234567890123", k=200)
    assert "7" in top(client, "17850", k=200)


def test_one_instant_in_three_spellings_is_one_event(empty_client):
    times = [1_700_000_000, 1_700_000_000_000, "2023-11-14T23:13:20+01:00"]
    receipts = [post_event(empty_client, "ann", "tea", timestamp=time) for time in times]
    assert [receipt["accepted"] for receipt in receipts] == [1, 0, 0]
    assert stored(empty_client).time.tolist() == [1_700_000_000_000]


def test_an_event_id_sent_twice_counts_once(empty_client):
    post_event(empty_client, "ann", "tea", event_id="e1")
    assert post_event(empty_client, "ann", "tea", event_id="e1") == {"accepted": 0, "duplicates": 1}


def test_one_bad_event_stores_none(empty_client):
    batch = [{"user_id": "ann", "item_id": "tea"}, {"user_id": "bob", "item_id": ""}]
    assert "1.item_id: is empty" in refused(empty_client.post("/events", json=batch), 422)
    assert len(stored(empty_client)) == 0


def test_concurrent_requests_each_get_their_own_receipt(database_url, tmp_path):
    settings = Settings(home=tmp_path, database_url=database_url)
    stock_shop(settings)

    def shop(number):
        batch = [{"user_id": number, "item_id": f"i0-{n}", "timestamp": n} for n in range(number)]
        receipt = ok(client.post("/events", json=batch + batch[:1]))
        return receipt, len(top(client, str(number), k=1000))

    with open_client(settings) as client, ThreadPoolExecutor(8) as pool:
        before = len(stored(client))
        for number, (receipt, unseen) in enumerate(pool.map(shop, range(1, 25)), 1):
            assert (receipt, unseen) == ({"accepted": number, "duplicates": 1}, 100 - number)
        assert len(stored(client)) == before + sum(range(25))


def test_an_erased_user_stays_erased_after_a_rollback_and_a_restart(client, shop_home):
    settings = Settings(home=shop_home)
    retrain(settings, seed=1)
    ok(client.delete("/users/u0-0"))
    stranger = top(client, "stranger")
    assert top(client, "u0-0") == stranger
    ok(client.post("/models/1/promote"))
    assert top(client, "u0-0") == stranger
    with open_client(settings) as restarted:
        assert top(restarted, "u0-0") == stranger


def test_an_erased_user_who_comes_back_starts_afresh(client):
    ok(client.delete("/users/u0-0"))
    post_event(client, "u0-0", "i3-0")
    post_event(client, "newcomer", "i3-0")
    assert top(client, "u0-0", k=100) == top(client, "newcomer", k=100)


def test_an_old_event_that_is_resent_after_an_erasure_is_skipped(client):
    old = {"user_id": "u0-0", "item_id": "i0-0", "timestamp": "2024-03-14", "event_id": "e1"}
    ok(client.post("/events", json=old))
    ok(client.delete("/users/u0-0"))
    receipt = ok(client.post("/events", json=[old, old | {"user_id": "other", "event_id": "e2"}]))
    assert receipt == {"accepted": 1, "duplicates": 1}
    assert list_for(client, "u0-0")["source"] == "popular"
    assert list_for(client, "other")["source"] == "personal"


def test_five_stars_then_one_in_one_request_ends_unliked(shop_home):
    retrain(Settings(home=shop_home), min_rating=3)
    with open_client(Settings(home=shop_home)) as client:
        for user, ratings, source in ("ann", [5, 1], "popular"), ("bob", [1, 5], "personal"):
            batch = [{"user_id": user, "item_id": "i0-0", "rating": stars} for stars in ratings]
            ok(client.post("/events", json=batch))
            assert list_for(client, user)["source"] == source
