"""Experiments, through the API."""

import time
from collections import Counter
from contextlib import closing

import pytest
import sqlalchemy as sa

from fairtail_service.experiments.assignment import arm_of
from fairtail_service.registry import versions
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from fairtail_service.storage.user_traces import participants
from tests.support.calls import ids, list_for, ok, post_event, refused, retrain, top
from tests.support.service import open_client
from tests.support.shoppers import bias_of, like, post

ARMS = {"control": {}, "tail": {"alpha": 0.9}}


def start(client, arms=ARMS, name="trial", **placement):
    ok(client.put("/placements/home", json=placement))
    return ok(client.put(f"/experiments/{name}", json={"placement": "home", "arms": arms}))


def arms_of(client):
    return ok(client.get("/experiments/trial"))["arms"]


def total(client, figure):
    return sum(arm[figure] for arm in arms_of(client))


def stored(home, read):
    with closing(Database.open(Settings(home=home))) as database, database.write() as connection:
        return read(connection)


def participant_ids(connection):
    return sorted(connection.scalars(sa.select(participants.c.user_id)))


def test_arms_are_even_and_one_experiment_says_nothing_of_another():
    pairs = Counter((arm_of("a", f"u{n}", 2), arm_of("b", f"u{n}", 3)) for n in range(12_000))
    assert len(pairs) == 6
    assert all(1850 < count < 2150 for count in pairs.values())


def test_a_user_keeps_one_arm_and_gets_its_options_on_every_route(client):
    start(client, k=4)
    seen = set()
    for user in (f"u0-{number}" for number in range(12)):
        served = list_for(client, user, placement="home")
        posted = ok(client.post("/recommend", json={"user_id": user, "placement": "home"}))
        assert (served["experiment"], served["arm"]) == ("trial", posted["arm"])
        assert ids(served) == ids(posted) == top(client, user, k=4, **ARMS[served["arm"]])
        seen.add(served["arm"])
    assert seen == set(ARMS)
    assert (total(client, "users"), total(client, "lists")) == (12, 24)


def test_each_requests_own_alpha_wins_over_its_arms(client):
    start(client, {"control": {"k": 3}, "tail": {"alpha": 0.9, "k": 4}})
    for number, alpha in enumerate([0.1, 0.7, 0, 0.35] * 3):
        served = list_for(client, f"u0-{number}", placement="home", alpha=alpha)
        k = {"control": 3, "tail": 4}[served["arm"]]
        assert served["alpha"] == alpha
        assert ids(served) == top(client, f"u0-{number}", k=k, alpha=alpha)


def test_previews_other_placements_and_requests_with_no_user_stay_outside(client):
    start(client)
    for outside in (
        ok(client.post("/recommend", json={"placement": "home", "history": ["i0-0"]})),
        ok(client.get("/similar/i0-0?placement=home")),
        list_for(client, "u0-0"),
    ):
        assert "arm" not in outside
    assert "arm" in list_for(client, "u0-0", placement="home", preview=True)
    client.head("/recommend/u0-0?placement=home")
    assert total(client, "users") == total(client, "lists") == 0


def test_a_verdict_comes_and_the_winner_is_adopted(client, shop_home):
    start(client, k=5)
    lists = [list_for(client, f"v{number}", placement="home") for number in range(200)]
    clicks = {"control": 1, "tail": 2}
    post(client, *(like(each, item) for each in lists for item in ids(each)[: clicks[each["arm"]]]))
    control, tail = arms_of(client)
    assert "versus_baseline" not in control
    assert (control["ctr"], tail["ctr"]) == (0.2, 0.4)
    verdicts = {name: found["verdict"] for name, found in tail["versus_baseline"].items()}
    assert verdicts == {"ctr": "higher", "revenue_per_user": None, "tail_share": "higher"}

    assert "no arm 'tale'" in refused(
        client.post("/experiments/trial/stop", json={"adopt": "tale"}), 422
    )
    stopped = ok(client.post("/experiments/trial/stop", json={"adopt": "tail"}))
    assert (stopped["status"], stopped["adopted"]) == ("stopped", "tail")
    after = list_for(client, "v0", placement="home")
    assert (after["alpha"], len(after["items"]), "arm" in after) == (0.9, 5, False)
    post(client, like(lists[0], ids(lists[0])[-1], type="purchase", price=5))
    assert arms_of(client) == [control, tail]
    assert stored(shop_home, participant_ids) == []
    refused(client.post("/experiments/trial/stop"), 409)


def test_an_experiment_counts_all_that_is_spent_after_joining_until_an_erasure(client, shop_home):
    start(client)
    post_event(client, "ann", "i0-0", type="purchase", price=1)
    time.sleep(0.002)
    for user in "ann", "bob":
        list_for(client, user, placement="home")
    for user, price in ("ann", 10), ("bob", 100), ("outsider", 1000):
        post_event(client, user, "never listed", type="purchase", price=price, quantity=3)
    post_event(client, "ann", "never listed", type="refund", price=10)
    assert total(client, "revenue") == 320

    for user in "bob", "eve":  # These lists are still in the worker's memory.
        list_for(client, user, placement="home")
        ok(client.delete(f"/users/{user}"))
    assert (total(client, "users"), total(client, "revenue")) == (1, 20)
    assert stored(shop_home, participant_ids) == ["ann"]


def test_a_visitor_who_logs_in_to_pay_counts_for_the_arm_and_list_they_saw(client, shop_home):
    start(client)
    served = list_for(client, "visitor", placement="home")
    post(client, like(served, ids(served)[0], type="click"))
    ok(client.post("/users/ann/merge", json={"from": "visitor"}))
    post_event(client, "ann", ids(served)[0], type="purchase", price=7)
    spent = {arm["name"]: arm["revenue"] for arm in arms_of(client) if arm["users"]}
    assert (spent, bias_of(client)["revenue"]) == ({served["arm"]: 7}, 7)
    assert stored(shop_home, participant_ids) == ["ann"]


def test_an_arm_can_be_bestsellers_or_an_upload_that_then_cannot_be_deleted(client):
    ok(client.put("/weights/summer", json={"i3-0": 1}))
    start(client, {"ours": {"weights": "summer", "alpha": 0.1}, "plain": {"personal": False}})
    lists = [list_for(client, f"u0-{number}", placement="home") for number in range(12)]
    sources = {(each["arm"], each["source"]) for each in lists}
    assert sources == {("ours", "personal"), ("plain", "popular")}
    assert "The experiment trial uses summer" in refused(client.delete("/weights/summer"), 409)


def test_a_split_that_is_off_gets_a_warning(client):
    start(client)
    users = [f"v{number}" for number in range(300)]
    for arm, warnings in (0, 1), (1, 0):
        for user in users:
            if arm_of("trial", user, 2) == arm:
                list_for(client, user, placement="home")
        assert len(ok(client.get("/experiments/trial"))["warnings"]) == warnings


def test_an_arm_keeps_its_own_version_and_like_rule_until_it_is_adopted(shop_home):
    settings = Settings(home=shop_home)
    with open_client(settings) as client:
        start(client, {"live": {}, "first": {"model_version": 1}})
    for _ in range(2):
        retrain(settings, preset="fast", type_weights={"view": 0})
    assert stored(shop_home, lambda connection: versions.prune(connection, keep=1)) == []

    with open_client(settings) as client:
        served = {}
        for user in (f"newcomer-{number}" for number in range(8)):
            post_event(client, user, "i0-0", type="view")
            answer = list_for(client, user, placement="home")
            served[answer["arm"]] = answer["model_version"], answer["source"]
        assert served == {"live": (3, "popular"), "first": (1, "personal")}
        ok(client.post("/experiments/trial/stop", json={"adopt": "first"}))
        assert list_for(client, "u0-0", placement="home")["model_version"] == 1


@pytest.mark.parametrize(
    ("name", "placement", "arms", "status", "cause"),
    [
        ("trial", "home", {"a": {}, "b": {}}, 409, "another name"),
        ("second", "home", ARMS, 409, "trial is running on home"),
        ("second", "nowhere", ARMS, 422, "no placement 'nowhere'"),
        ("second", "home", {"alone": {}}, 422, "at least 2"),
        ("second", "home", {"a": {}, "b": {"alhpa": 1}}, 422, "alhpa"),
        ("second", "home", {"a": {}, "b": {"weights": "nope"}}, 422, "nope"),
        ("second", "home", {"a": {}, "b": {"model_version": 9}}, 422, "no model version 9"),
        ("second", "home", {"a": {}, "b": {"preview": True}}, 422, "preview"),
    ],
)
def test_a_bad_design_is_refused_with_its_cause(client, name, placement, arms, status, cause):
    assert start(client) == start(client)
    design = {"placement": placement, "arms": arms}
    assert cause in refused(client.put(f"/experiments/{name}", json=design), status)
    assert [each["name"] for each in ok(client.get("/experiments"))] == ["trial"]
