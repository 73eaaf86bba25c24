"""Two replicas serve and sell, and plain Python recounts the money from the exported events."""

import csv
import random
import time
from collections import Counter
from contextlib import closing

import pytest

from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from fairtail_service.storage.exports import export_events
from tests.support.calls import ids, list_for, ok
from tests.support.planted import taste_groups
from tests.support.service import eventually, stock_shop
from tests.support.shoppers import bias_of, post

ARMS = {"control": {"tag": "control"}, "tail": {"alpha": 0.5, "tag": "tail"}}
USERS = [f"u{group}-{number}" for group in range(3) for number in range(20)]


def play(user, replicas, rng):
    """One user's day, on either replica in turn. Gives their arm."""

    def send(item, kind, **fields):
        event = {"user_id": user, "item_id": item, "type": kind, **fields}
        event["event_id"] = f"{rng.getrandbits(64):x}"
        for replica in rng.sample(replicas, rng.choice([1, 2])):  # A retry may reach the other.
            post(replica, event)

    def buy(item, order, **fields):
        bought = rng.randint(1, 5)
        fields |= {"order_id": f"{user}/{order}", "price": rng.choice([None, 0, 3.33, 19.99])}
        send(item, "purchase", quantity=bought, **fields)
        if rng.random() < 0.4:
            fields.pop("list_id", None)
            kind, sign = rng.choice([("refund", 1), ("purchase", -1)])
            send(item, kind, quantity=sign * rng.randint(1, bought), **fields)

    buy("i3-0", "earlier")
    time.sleep(0.005)
    served, again = (list_for(replica, user, placement="home") for replica in replicas)
    assert served["arm"] == again["arm"]
    direct, clicked, ignored, looked_at, *_ = ids(served)
    buy(direct, "with-list-id", list_id=served["list_id"])
    for item in clicked, looked_at:
        send(item, "click", list_id=served["list_id"])
    buy(clicked, "after-click")
    buy(ignored, "unaided")
    return served["arm"]


def recount(path, values, arms, orders):
    money = Counter()
    with path.open() as file:
        for row in csv.DictReader(file):
            if row["order_id"].partition("/")[2] in orders:
                units = float(row["quantity"]) * (-1 if row["type"] == "refund" else 1)
                money[arms[row["user_id"]]] += units * float(row["price"] or values[row["item_id"]])
    return pytest.approx(dict(money))


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_revenue_equals_a_recount(backend, request, tmp_path, start_server):
    urls = {"database_url": request.getfixturevalue("postgres_url")} if backend != "sqlite" else {}
    settings, rng = Settings(home=tmp_path, **urls), random.Random(0)
    stock_shop(settings)
    variables = {f"FAIRTAIL_{name.upper()}": url for name, url in urls.items()}
    first, second = replicas = [
        start_server(tmp_path, "--no-worker", **variables).http for _ in "12"
    ]
    values = {item: rng.randint(100, 9999) / 100 for _, item in taste_groups()}
    ok(first.put("/items", json=[{"item_id": item, "value": values[item]} for item in values]))
    ok(first.put("/placements/home", json={}))
    ok(first.put("/experiments/trial", json={"placement": "home", "arms": ARMS}))
    probe = "/recommend/probe?placement=home&preview=true"
    eventually(lambda: "arm" in second.get(probe).json(), 2)

    arms = {user: play(user, replicas, rng) for user in USERS}
    eventually(lambda: sum(arm["lists"] for arm in results(first)) == 2 * len(USERS))
    export = tmp_path / "events.csv"
    with closing(Database.open(settings)) as database, database.read() as connection:
        export_events(connection, export)

    credited = recount(export, values, arms, ["with-list-id", "after-click"])
    spent = recount(export, values, arms, ["with-list-id", "after-click", "unaided"])
    for replica in replicas:
        assert {tag: bias_of(replica, tag=tag)["revenue"] for tag in ARMS} == credited
        found = results(replica)
        assert {arm["name"]: arm["users"] for arm in found} == Counter(arms.values())
        assert {arm["name"]: arm["revenue_per_user"] * arm["users"] for arm in found} == spent
        assert [arm["interactions"] for arm in found] == [3 * arm["users"] for arm in found]
    ok(second.post("/experiments/trial/stop", json={"adopt": "tail"}))
    assert results(first) == found
    eventually(lambda: "arm" not in first.get(probe).json(), 2)


def results(http):
    return ok(http.get("/experiments/trial"))["arms"]
