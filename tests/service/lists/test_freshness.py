"""Lists follow events and the catalogue with no retrain."""

import shutil
from contextlib import closing

import pytest

from fairtail_service.bias import trials
from fairtail_service.jobs.training import train_now
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from fairtail_service.storage.events import Event, add_events
from fairtail_service.storage.items import upsert_items
from tests.support.calls import ids, list_for, ok, post_event
from tests.support.planted import group_of, timed_rows
from tests.support.service import eventually, open_client, run_cli

WORDS = "teapot", "spade", "pillow", "lantern"
USERS = [f"u{user % 4}-{user}" for user in range(600)]


@pytest.fixture(scope="module")
def _timed_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("timed")
    settings = Settings(home=home, database_url=None, redis_url=None, artifact_url=None)
    titles = [(f"i{g}-{n}", f"{WORDS[g]} size{n % 5}") for g in range(4) for n in range(30)]
    with closing(Database.open(settings)) as database:
        with database.write() as connection:
            add_events(connection, [Event(*row, "view") for row in timed_rows()])
            titles.append(("unsold", "teapot size1"))
            upsert_items(connection, [{"item_id": item, "title": title} for item, title in titles])
        train_now(database, settings, {"preset": "fast"})
    return home


@pytest.fixture
def home(_timed_home, tmp_path):
    return shutil.copytree(_timed_home, tmp_path / "timed")


@pytest.fixture
def shop(home):
    with open_client(Settings(home=home)) as client:
        yield client


def crowd(client, item, users=range(60), **fields):
    events = [{"user_id": f"fan-{n}", "item_id": item, **fields} for n in users]
    ok(client.post("/events", json=events))


def add_products(client, words=WORDS):
    new = [
        {"item_id": f"n{WORDS.index(w)}-{n}", "title": f"{w} size{n}"}
        for w in words
        for n in range(5)
    ]
    ok(client.put("/items", json=new))


def trial_slots(client, **options):
    lists = {user: list_for(client, user, explain=True, **options)["items"] for user in USERS}
    return [(user, i["item_id"]) for user, items in lists.items() for i in items if i["on_trial"]]


@pytest.mark.parametrize("which", ["shop", "client"], ids=["timed", "untimed"])
def test_an_item_first_seen_in_events_trends_until_they_are_withdrawn(request, which):
    client = request.getfixturevalue(which)
    crowd(client, "brand-new", type="purchase")
    eventually(lambda: ids(list_for(client, "stranger"))[0] == "brand-new")
    crowd(client, "brand-new", type="refund")
    assert "brand-new" not in ids(list_for(client, "stranger"))


def test_one_user_cannot_make_a_trend_and_erased_users_leave_theirs(shop):
    crowd(shop, "i0-3", [0] * 500)
    assert "i0-3" not in ids(list_for(shop, "stranger", k=1))
    crowd(shop, "i0-3", range(30))
    assert ids(list_for(shop, "stranger", k=1)) == ["i0-3"]
    for fan in range(30):
        shop.delete(f"/users/fan-{fan}")
    assert "i0-3" not in ids(list_for(shop, "stranger", k=1))


def test_an_event_counts_at_once_and_a_restart_gives_the_same_list(home):
    with open_client(Settings(home=home)) as client:
        post_event(client, "u1-1", "i3-12")
        before = list_for(client, "u1-1", explain=True)["items"]
    assert before[0]["item_id"] == "i3-13" and before[0]["because"][0] == "i3-12"
    assert {"trend", "followers", "text"} <= before[0]["parts"].keys()
    assert sum(before[0]["parts"].values()) == pytest.approx(before[0]["relevance"], abs=1e-3)
    with open_client(Settings(home=home)) as client:
        after = list_for(client, "u1-1")["items"]
    assert [i["score"] for i in after] == pytest.approx([i["score"] for i in before], abs=1e-4)


def test_a_known_customers_basket_leads_their_list(shop):
    answer = ok(shop.post("/recommend", json={"user_id": "u0-0", "history": ["i2-7", "i2-8"]}))
    assert ids(answer)[0] == "i2-9" and len({*ids(answer)} & {*ids(list_for(shop, "u0-0"))}) <= 5


def test_similar_goes_by_the_title_of_a_new_item_or_else_is_the_popular_list(shop):
    ok(
        shop.put(
            "/items", json=[{"item_id": "a", "title": "red spade"}, {"item_id": "b", "title": "?"}]
        )
    )
    placed, unplaced = (ok(shop.get(f"/similar/{item}?k=5")) for item in "ab")
    assert placed["source"] == "personal" and set(map(group_of, ids(placed))) == {"1"}
    assert (unplaced["source"], ids(unplaced)) == ("popular", ids(list_for(shop, "nobody", k=5)))


def test_new_products_get_their_share_of_slots_with_the_users_likeliest_to_want_them(shop, home):
    assert not trial_slots(shop, preview=True)
    add_products(shop, ["teapot", "pillow"])
    slots = trial_slots(shop, preview=True)
    assert 0.012 < len(slots) / (10 * len(USERS)) < 0.03 and len({item for _, item in slots}) == 10
    assert sum(group_of(user) == group_of(item) for user, item in slots) > 0.95 * len(slots)
    assert slots == trial_slots(shop, preview=True)

    user, item = slots[0]
    assert item not in ids(list_for(shop, user, exclude=item))
    assert [*ids(list_for(shop, user, k=4)), *ids(list_for(shop, user, k=6, offset=4))] == ids(
        list_for(shop, user)
    )
    assert f",{item}," in run_cli("recommend", user, home=home).stdout


def test_a_trial_outlasts_a_retrain_and_ends_once_it_has_been_fair(home, monkeypatch):
    monkeypatch.setattr(trials, "FAIR_TRIAL", 3)
    monkeypatch.setattr(trials, "_CHECK_SECONDS", 0.1)
    with open_client(Settings(home=home)) as client:
        add_products(client, ["spade"])
        assert run_cli("train", home=home).returncode == 0
        eventually(lambda: list_for(client, "u0-0")["model_version"] == 2)
        assert trial_slots(client, preview=True)
        eventually(lambda: not trial_slots(client), 60)


def test_a_share_of_0_holds_no_trials(home):
    with open_client(Settings(home=home, new_item_share=0)) as client:
        add_products(client)
        assert not trial_slots(client, preview=True)
