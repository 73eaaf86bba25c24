import csv
from statistics import mean

import pytest

from fairtail.data.clock import DAY
from fairtail_service.settings import Settings
from tests.support.calls import ids, list_for, ok, post_event, put_item, refused, top
from tests.support.service import STOCKED_AT, open_client, run_cli

USER = "u1-3"


def place(client, name="home", **options):
    return ok(client.put(f"/placements/{name}", json=options))


def test_a_placement_gives_its_options_on_every_route_and_the_request_wins(client):
    assert place(client, k=3, alpha=0.8) == {"name": "home", "k": 3, "alpha": 0.8}
    assert top(client, USER, placement="home") == top(client, USER, k=3, alpha=0.8)
    assert top(client, USER, placement="home", k=10, alpha=0) == top(client, USER)
    assert len(ids(ok(client.get("/similar/i0-0?placement=home")))) == 3
    assert len(ids(ok(client.post("/recommend", json={"placement": "home", "alpha": None})))) == 3


def test_what_a_placement_excludes_stays_out_when_the_request_excludes_more(client):
    first, second, *rest = top(client, USER, k=5)
    place(client, k=3, exclude=[first])
    assert top(client, USER, placement="home", exclude=second) == rest


def test_an_edit_shows_at_once_with_the_same_ranker(client):
    ranker = client.app.state.context.state.live.ranker
    for k in (2, 4):
        place(client, k=k)
        assert len(top(client, USER, placement="home")) == k
    assert client.app.state.context.state.live.ranker is ranker
    ok(client.delete("/placements/home"))
    assert "no placement 'home'" in refused(client.get("/recommend/u?placement=home"), 422)
    refused(client.get("/placements/home"), 404)
    refused(client.delete("/placements/home"), 404)


def test_a_placement_outlasts_a_restart_and_is_its_lists_tag(shop_home):
    with open_client(Settings(home=shop_home)) as client:
        place(client, k=2)
        list_for(client, USER, placement="home")
        list_for(client, USER, placement="home", tag="other")
    with open_client(Settings(home=shop_home)) as client:
        assert ok(client.get("/placements")) == [{"name": "home", "k": 2}]
        assert len(top(client, USER, placement="home", preview=True)) == 2
        assert ok(client.get("/metrics/bias?tag=home"))["lists"] == 1


def test_a_placement_cannot_name_weights_that_do_not_exist(client):
    assert "margin" in refused(client.put("/placements/home", json={"weights": "margin"}), 422)
    ok(client.put("/weights/margin", json={"i0-0": 1}))
    place(client, weights="margin")
    assert "home" in refused(client.delete("/weights/margin"), 409)


def test_an_option_with_one_value_may_not_come_twice(client):
    assert "alpha is given twice" in refused(client.get("/recommend/u?alpha=0&alpha=1"), 422)


def test_rules_work_on_all_three_routes(client):
    shoes = [f"i{group}-{n}" for group in range(4) for n in range(3)]
    edits = [{"item_id": i, "value": 5, "attributes": {"brand": i[:2]}} for i in shoes]
    ok(client.put("/items", json=edits))
    options = {"min_value": 5, "where": ["brand:i2", "brand:i3"], "max_per": "brand:1"}
    options |= {"pin": ["i0-0", "i3-2"], "weights": "value:2,popularity:1"}
    place(client, **options)
    for given in options, {"placement": "home"}:
        for answer in (
            list_for(client, USER, **given),
            ok(client.get("/similar/i0-0", params=given)),
            ok(client.post("/recommend", json=given)),
        ):
            assert [item[:2] for item in ids(answer)] == ["i3", "i2"] and ids(answer)[0] == "i3-2"
    assert "i0-0" not in ids(ok(client.get("/similar/i0-0?pin=i0-0&personal=false")))
    assert "brand:2" in refused(client.put("/placements/home", json={"max_per": "2"}), 422)


def test_the_longest_mix_is_counted_and_can_be_the_default(shop_home):
    names = [letter * 40 for letter in "abcdefgh"]
    with open_client(Settings(home=shop_home, default_weights="value:1,popularity:1")) as client:
        ok(client.get("/readyz"))
        for name in names:
            ok(client.put(f"/weights/{name}", json={"i0-0": 1}))
        assert list_for(client, USER, weights=",".join(names), tag="t" * 40)["list_id"]
        assert list_for(client, USER)["weights"] == "value:1,popularity:1"
    with open_client(Settings(home=shop_home)) as client:
        assert ok(client.get("/metrics/bias?weights=(mix)"))["lists"] == 2


def test_ignored_items_give_way_and_return_later(shop_home):
    def post(client, items, day, user=USER, kind="impression"):
        time = STOCKED_AT + int(day * DAY)
        events = [{"user_id": user, "item_id": i, "type": kind, "timestamp": time} for i in items]
        ok(client.post("/events", json=events))

    with open_client(Settings(home=shop_home)) as client:
        everything = top(client, USER, k=100)
        first = everything[:3]
        for day in (0.3, 0.1, 0.2):
            assert top(client, USER, k=3) == first
            post(client, first, day)
        assert top(client, USER, k=100)[-3:] == first
    with open_client(Settings(home=shop_home)) as client:
        rotated = top(client, USER, k=100)
        assert rotated[-3:] == first and len(rotated) == len(everything)
        for day in range(1, 6):
            post(client, ["i0-0"], day, "someone", "view")
        assert set(first) <= set(top(client, USER, k=6))


def tail_share(client, users):
    lists = [list_for(client, user, placement="home", explain=True) for user in users]
    return mean(item["segment"] != "head" for served in lists for item in served["items"])


def test_a_tail_target_holds_as_the_traffic_changes_and_after_a_restart(shop_home):
    known = [f"u{group}-{n}" for n in range(40) for group in range(4)]
    with open_client(Settings(home=shop_home)) as client:
        place(client, k=3, tail_share=0.7)
        tail_share(client, known + ["stranger"] * 100)
        assert tail_share(client, known * 2) == pytest.approx(0.7, abs=0.03)
        assert tail_share(client, ["stranger"] * 300) == pytest.approx(0.7, abs=0.03)
        assert list_for(client, USER, placement="home", alpha=0)["alpha"] == 0
        alpha = list_for(client, USER, placement="home", preview=True)["alpha"]
    with open_client(Settings(home=shop_home)) as client:
        assert list_for(client, USER, placement="home", preview=True)["alpha"] == alpha > 0
        steering = ok(client.get("/placements/home"))["steering"]
        assert steering["status"] == "holding" and steering["accuracy_change"] < 0


def test_a_target_out_of_reach_says_so(shop_home):
    with open_client(Settings(home=shop_home)) as client:
        place(client, k=2, tail_share=0.9, pin="i0-0")
        tail_share(client, [USER] * 300)
    with open_client(Settings(home=shop_home)) as client:
        assert ok(client.get("/placements/home"))["steering"]["status"] == "out_of_reach"


def test_a_newsletter_follows_its_placement_and_its_clicks_are_credited(shop_home):
    with open_client(Settings(home=shop_home)) as client:
        put_item(client, "i0-0", title="=Teapot")
        place(client, "mail", k=4, pin="i0-0", tail_share=0.6)
    flags = "--placement", "mail", "--titles", "--list-ids", "--exclude", "i1-0", "--no-only-liked"
    result = run_cli("recommend", *flags, home=shop_home)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert len(rows) == 160 * 4, result.stderr
    assert {row["title"] for row in rows[::4]} == {"'=Teapot"}
    assert "i1-0" not in {row["item_id"] for row in rows}
    with open_client(Settings(home=shop_home)) as client:
        post_event(client, rows[1]["user_id"], rows[1]["item_id"], list_id=rows[1]["list_id"])
        figures = ok(client.get("/metrics/bias?tag=mail"))
        assert (figures["lists"], figures["interactions"]) == (160, 1)
        assert figures["segments"]["head"]["impression_share"] == pytest.approx(0.4, abs=0.05)
