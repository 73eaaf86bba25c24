"""Real workers serve and are clicked, and plain Python recounts their responses."""

import math
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import mutual_info_score

from fairtail_service.bias.counts import turns
from fairtail_service.demo.shop import SimulatedShop, user_id
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from tests.support.calls import list_for
from tests.support.service import open_client, stock_shop
from tests.support.shoppers import bias_of, like, post

ARMS = [
    {"tag": "a", "alpha": 0},
    {"tag": "b", "alpha": 0.5},
    {"tag": "b", "alpha": 0.49, "weights": "value"},
]
FILTERS = [
    ({}, {0, 1, 2}),
    ({"tag": "a", "window": "5m"}, {0}),
    ({"alpha": 0.5, "window": "30d"}, {1, 2}),
    ({"tag": "b", "weights": "value", "model_version": 1, "window": "1h"}, {2}),
]


class Recount:
    def __init__(self, likes, values, gamma, visits):
        self.values = values
        self.popularity = Counter(item for _, item in likes)
        ranked = sorted(values, key=lambda item: (-self.popularity[item], item))
        rest = [item for item in ranked if self.popularity[item] >= 5]
        head = round(0.2 * len(rest))
        self.segments = {"head": rest[:head], "tail": rest[head:], "distant": ranked[len(rest) :]}
        self.due = {item: count ** (2 - gamma) for item, count in self.popularity.items()}
        self.lists = [served for served, _ in visits]
        self.shown = Counter(item["item_id"] for each in self.lists for item in each["items"])
        self.won = Counter(item for _, clicked in visits for item in clicked)

    def figures(self):
        shown, won, tail = self.shown, self.won, self.segments["tail"]
        rates = [won[item] / due for item, due in self.due.items()]
        noise = statistics.mean(1 / due for due in self.due.values()) * sum(self.due.values())
        needed = max(100, math.ceil(noise)) + sum(won[i] for i in won if i not in self.due)
        enough = won.total() >= needed
        gaps = sum(abs(shown[a] - shown[b]) for a in self.values for b in self.values)
        return {
            "lists": len(self.lists),
            "impressions": shown.total(),
            "interactions": won.total(),
            "ctr": won.total() / shown.total(),
            "value_won": sum(self.values[item] for item in won.elements()),
            "fallback_rate": statistics.mean(each["source"] == "popular" for each in self.lists),
            "rp": statistics.mean(self.popularity[item] for item in shown.elements()),
            "apl": sum(shown[item] for item in tail) / shown.total(),
            "lcc": statistics.mean(item in shown for item in tail),
            "gini": gaps / (2 * len(self.values) * shown.total()),
            "coverage": len(shown) / len(self.values),
            "di": statistics.pstdev(rates) / statistics.mean(rates) if enough else None,
            "di_floor": math.sqrt(noise / sum(won[item] for item in self.due)),
            "mi": mutual_info_score(deciles(rates), deciles(list(self.popularity.values())))
            if enough
            else None,
            "interactions_needed": needed,
        }

    def shares(self, segment):
        amounts = {
            "catalogue_share": dict.fromkeys(self.values, 1),
            "like_share": self.popularity,
            "impression_share": self.shown,
            "interaction_share": self.won,
            "fair_share": self.due,
        }
        return {
            name: sum(of.get(item, 0) for item in self.segments[segment]) / sum(of.values())
            for name, of in amounts.items()
        }

    def surplus(self, item):
        return self.won[item] - self.won.total() * self.due.get(item, 0) / sum(self.due.values())

    def check(self, bias):
        figures = self.figures()
        assert {name: bias[name] for name in figures} == pytest.approx(figures)
        for segment, given in bias["segments"].items():
            shares = self.shares(segment)
            assert {name: given[name] for name in shares} == pytest.approx(shares)
        surpluses = sorted(map(self.surplus, self.values))
        for side, expected in (("under", surpluses[:10]), ("over", surpluses[:-11:-1])):
            listed = bias[f"{side}_served"]
            assert [self.surplus(item["item_id"]) for item in listed] == pytest.approx(expected)
            assert all(item["impressions"] == self.shown[item["item_id"]] for item in listed)
        for name in ("impressions", "interactions"):
            assert sum(step[name] for step in bias["series"]) == figures[name]
            assert sum(part[name] for part in bias["curve"]) == figures[name]


def deciles(values):
    edges = np.quantile(values, np.arange(1, 10) / 10)
    return [sum(edge < value for edge in edges) for value in values]


def visit(http, shopper):
    """Along with the clicks that win, all the kinds that must not."""
    served = list_for(http, user_id(shopper), **ARMS[shopper % len(ARMS)])
    list_for(http, user_id(shopper), preview=True)
    first, second, third, *others = (item["item_id"] for item in served["items"])
    clicked = [first, others[shopper % len(others)]]
    post(http, *(like(served, item) for item in clicked))
    post(
        http,
        like(served, first, type="purchase"),
        like(served, second, type="impression"),
        like(served, third, list_id=served["list_id"][::-1]),
        like(served, "withdrawn"),
    )
    return served, clicked


def workers_that_wrote(settings):
    with closing(Database.open(settings)) as database, database.read() as connection:
        return len(connection.execute(turns.select().where(turns.c.name != "roll-up")).all())


@pytest.fixture(params=["sqlite", "postgresql and redis"])
def urls(request):
    if request.param == "sqlite":
        return {}
    get = request.getfixturevalue
    return {"database_url": get("postgres_url"), "redis_url": get("redis_url")}


def test_every_figure_equals_a_recount_and_survives_a_crash(urls, tmp_path, start_server):
    shop, settings = SimulatedShop(shoppers=120, items=100), Settings(home=tmp_path, **urls)
    likes, values = shop.past_likes(), {key: item.value for key, item in shop.catalogue.items()}
    stock_shop(settings, likes)
    variables = {f"FAIRTAIL_{name.upper()}": url for name, url in urls.items()}
    server = start_server(tmp_path, "--workers", "2", "--no-worker", **variables)
    items = [{"item_id": item_id, "value": value} for item_id, value in values.items()]
    server.http.put("/items", json=[*items, {"item_id": "withdrawn", "available": False}])

    visits = []
    fresh_connections = httpx.Limits(max_keepalive_connections=0)
    with httpx.Client(
        base_url=server.url, limits=fresh_connections, timeout=60, trust_env=False
    ) as http:
        # The second worker may still be starting.
        while len(visits) < 150 or workers_that_wrote(settings) < 2:
            with ThreadPoolExecutor(4) as pool:
                shoppers = range(len(visits), len(visits) + 30)
                visits += pool.map(lambda shopper: visit(http, shopper), shoppers)
        time.sleep(2)
        answers = [bias_of(http, **filters) for filters, _ in FILTERS]
        scrapes = [http.get("/metrics").text for _ in range(4)]

    gamma = answers[0]["definitions"]["gamma"]
    for bias, (_, arms) in zip(answers, FILTERS, strict=True):
        matching = [each for shopper, each in enumerate(visits) if shopper % len(ARMS) in arms]
        Recount(likes, values, gamma, matching).check(bias)
    assert answers[0]["di"] is not None
    assert 0 < answers[0]["fallback_rate"] < 1
    assert answers[2]["rp"] < answers[1]["rp"]
    for scrape in scrapes:
        samples = [s for family in text_string_to_metric_families(scrape) for s in family.samples]
        counted = [s for s in samples if s.name == "fairtail_request_duration_seconds_count"]
        assert sum(s.value for s in counted if s.labels["route"] == "/events") == 2 * len(visits)

    served, clicked = visits[0]
    clicked.append(served["items"][1]["item_id"])
    post(server.http, like(served, clicked[-1]))
    server.kill()
    with open_client(settings) as client:
        post(client, like(served, clicked[0]))
        Recount(likes, values, gamma, visits).check(bias_of(client, window="2d"))
