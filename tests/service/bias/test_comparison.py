"""Tags and alphas side by side."""

import numpy as np
import pytest

from fairtail_service.bias.buckets import Count, bucket_tally
from fairtail_service.bias.cells import Labels, Tally
from fairtail_service.bias.comparison import trend
from fairtail_service.bias.counts import Cell
from tests.support.calls import ids, list_for, ok, post_event
from tests.support.shoppers import bias_after, like, post


def shop_around(client, users, clicks, visits=1, **options):
    """`clicks(user)` is how many items of each list that user likes."""
    lists = [(user, list_for(client, f"v{user}", **options)) for user in [*users] * visits]
    post(client, *(like(each, item) for user, each in lists for item in ids(each)[: clicks(user)]))


def compared(client, lists, **sides):
    bias_after(client, lists)
    return ok(client.get("/metrics/comparison", params=sides))


def test_a_loss_is_a_loss_and_another_placement_is_never_pooled_in(client):
    shop_around(client, range(100), lambda user: 2 + user % 2, tag="old")
    shop_around(client, range(100, 200), lambda user: 1 + user % 2, tag="new")
    shop_around(client, range(100), lambda user: 9, tag="basket")
    shop_around(client, range(10), lambda user: 9)
    ctr = compared(client, 310, baseline_tag="old", tag="new")["versus_baseline"]["ctr"]
    assert (ctr["verdict"], ctr["change"]) == ("lower", pytest.approx(-0.4))
    assert ctr["low"] < -0.4 < ctr["high"] < 0
    assert compared(client, 310, baseline_alpha=0, alpha=0.5)["baseline"]["lists"] == 10


def test_a_few_keen_shoppers_are_not_many(client):
    """Counted by the impression, these arms would lie over four standard errors apart."""
    shop_around(client, range(40), lambda user: 10 if user < 2 else 1, visits=6, tag="a")
    shop_around(client, range(40, 80), lambda user: 1, visits=6, tag="b")
    ctr = compared(client, 480, baseline_tag="a", tag="b")["versus_baseline"]["ctr"]
    assert ctr["verdict"] is None
    assert ctr["change"] < -0.3


def test_the_catalogue_shown_is_compared_at_one_size(client):
    for tag, users in ("small", 4), ("large", 40):
        for user in range(users):
            list_for(client, f"u{user % 4}-{user}", tag=tag, k=3)
    sides = compared(client, 44, baseline_tag="small", tag="large")
    assert sides["baseline"]["coverage"] == bias_after(client, 4, tag="small")["coverage"]
    assert sides["other"]["coverage"] <= 12 / 100 < bias_after(client, 40, tag="large")["coverage"]


def test_the_tail_share_is_all_outside_the_head_wherever_it_is_reported(client):
    post_event(client, "u0-0", "rare")
    listed = {name: ok(client.get(f"/items/{name}")) for name in ("rare", "i1-0")}
    assert [item["segment"] for item in listed.values()] == ["distant", "head"]
    ok(client.put("/placements/home", json={"k": 2, "pin": [*listed]}))
    ok(client.put("/experiments/trial", json={"placement": "home", "arms": {"a": {}, "b": {}}}))
    for user in range(12):
        list_for(client, f"v{user}", placement="home")
    assert compared(client, 12, tag="home")["other"]["tail_share"] == 0.5
    assert [arm["tail_share"] for arm in ok(client.get("/experiments/trial"))["arms"]] == [0.5, 0.5]
    assert bias_after(client, 12)["apl"] == 0


def test_two_placements_get_no_verdict(client):
    for name in "home", "basket":
        ok(client.put(f"/placements/{name}", json={}))
        list_for(client, "u0-0", placement=name)
    assert compared(client, 2, baseline_tag="home", tag="basket")["versus_baseline"] is None


def test_a_trend_needs_many_people_to_move_and_not_one_who_clicks_a_lot():
    def step(tail_wins, head_wins=5):
        everyone, labels = np.arange(100), Labels(1, 0, "popularity", "")
        won = (Count.WINS, everyone, tail_wins + head_wins), (Count.TAIL_WINS, everyone, tail_wins)
        cells = Cell(0, "wins", labels), Cell(0, "buckets", labels)
        return list(zip(cells, [Tally(b""), bucket_tally(*won)], strict=True))

    usual = 4 + np.arange(100) % 3
    by_all, by_one = (
        trend([step(usual), step(usual + more)]) for more in (3, 300 * np.eye(100, dtype=int)[0])
    )
    assert by_all.after == by_one.after > by_one.before + 0.1
    assert (by_all.verdict, by_one.verdict) == ("higher", None)
