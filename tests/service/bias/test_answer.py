import pytest

from fairtail_service.bias.shares import verdict
from tests.support.calls import list_for
from tests.support.shoppers import bias_after, bias_of, like, post

FIGURES = "ctr value_won fallback_rate rp apl lcc gini coverage di di_floor mi".split()  # noqa: SIM905


@pytest.mark.parametrize("which", ["client", "empty_client"])
def test_with_nothing_served_counts_are_zero_and_figures_null(which, request):
    bias = bias_of(request.getfixturevalue(which))
    assert (bias["lists"], bias["impressions"], bias["interactions"]) == (0, 0, 0)
    assert {name: bias[name] for name in FIGURES} == dict.fromkeys(FIGURES)
    assert bias["over_served"] == bias["under_served"] == []
    assert bias["segments"]["tail"]["interaction_share"] is None
    assert (bias["definitions"] is None) == (which == "empty_client")


def test_300_clicks_all_on_the_head_never_read_as_fair(client):
    events = []
    while len(events) < 300:
        served = list_for(client, f"visitor-{len(events)}", k=100, explain=True)
        head = [item["item_id"] for item in served["items"] if item["segment"] == "head"]
        events += [like(served, item_id) for item_id in head]
    for start in range(0, 300, 20):
        post(client, *events[start : start + 20])
        bias = bias_of(client)
        assert bias["segments"]["tail"]["verdict"] in (None, "under")
        assert (bias["di"] is None) == (bias["interactions"] < bias["interactions_needed"])
        assert bias["di"] is None or bias["di"] > 1.5 * bias["di_floor"]
    assert bias["segments"]["tail"]["verdict"] == "under"
    assert bias["segments"]["head"]["verdict"] == "over"
    assert {item["segment"] for item in bias["over_served"]} == {"head"}


@pytest.mark.parametrize(
    ("won", "total", "expected"),
    [(0, 10, None), (10, 20, None), (8, 20, None), (0, 20, "under"), (430, 1000, "under"),
     (480, 1000, "fair"), (600, 1000, "over")],
)  # fmt: skip
def test_a_verdict_waits_until_chance_is_ruled_out(won, total, expected):
    assert verdict(won, total, fair_share=0.5) == expected


def test_a_withdrawn_item_keeps_its_counts_but_is_due_nothing(client):
    served = list_for(client, "u0-0", k=5)
    gone = served["items"][0]["item_id"]
    post(client, like(served, gone))
    client.put("/items", json=[{"item_id": gone, "available": False}, {"item_id": "new"}])
    bias = bias_after(client, 1)
    offered = sum(segment["items"] for segment in bias["segments"].values())
    assert (bias["impressions"], bias["interactions"], offered) == (5, 1, 100)
    assert bias["coverage"] == 4 / 100
    assert bias["value_won"] is None
    item = client.get(f"/items/{gone}").json()
    assert (item["impressions"], item["interactions"], item["fair_share"]) == (1, 1, 0)


def test_an_erased_users_wins_stay_as_counts_and_do_not_win_again(client):
    served = list_for(client, "u0-0")
    click = like(served, served["items"][0]["item_id"])
    post(client, click)
    client.delete("/users/u0-0").raise_for_status()
    assert bias_of(client)["interactions"] == 1
    post(client, click)
    assert bias_of(client)["interactions"] == 1


@pytest.mark.parametrize(("window", "step"), [("1m", 5), ("1h", 60), ("24h", 3600), ("4w", 86400)])
def test_the_answer_gives_the_windows_real_bounds(client, window, step):
    bias = bias_of(client, window=window)
    assert bias["window"]["step_seconds"] == step
    assert bias["series"][0]["start"] == bias["window"]["start"]
    assert bias["series"][-1]["start"][:19] <= bias["window"]["end"][:19]


def test_a_bad_parameter_is_named(empty_client):
    bad = {
        "window": ["59s", "31d", "0m", "soon", "999999w"],
        "alpha": ["nan", "1.1"],
        "model_version": ["0", str(2**31)],
        "tag": ["a\0b", "x" * 65],
    }
    for name, values in bad.items():
        for value in values:
            response = empty_client.get("/metrics/bias", params={name: value})
            assert response.status_code == 422
            assert name in response.json()["detail"]
