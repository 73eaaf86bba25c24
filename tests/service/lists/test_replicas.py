"""What an admin changes must reach every worker of every replica."""

from contextlib import closing
from statistics import mean

import httpx
import pytest

from fairtail_service.registry.store import Registry
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from tests.support.calls import list_for, ok, retrain
from tests.support.service import eventually, stock_shop


def test_promotion_rollback_a_placement_and_its_tail_target_hold_on_every_worker(
    postgres_url, redis_url, start_server, tmp_path
):
    settings = Settings(home=tmp_path, database_url=postgres_url, redis_url=redis_url)
    stock_shop(settings)
    assert [retrain(settings, preset="fast", seed=seed) for seed in (2, 3)] == [2, 3]
    urls = {"FAIRTAIL_DATABASE_URL": postgres_url, "FAIRTAIL_REDIS_URL": redis_url}
    servers = [start_server(tmp_path, "--no-worker", "--workers", n, **urls) for n in "12"]
    admin = servers[0].http

    def everywhere(version, k):
        """Each request has a connection of its own, so that they spread over the workers."""
        found = set()
        for server in servers:
            closing_each = {"headers": {"Connection": "close"}, "trust_env": False, "timeout": 60}
            with httpx.Client(base_url=server.url, **closing_each) as http:
                answers = [http.get("/recommend/u0-0?placement=home").json() for _ in range(20)]
            found |= {(a.get("model_version"), len(a.get("items", ()))) for a in answers}
        return found == {(version, k)}

    for k in (3, 5):
        ok(admin.put("/placements/home", json={"k": k}))
        eventually(lambda k=k: everywhere(3, k))
    ok(admin.post("/models/2/promote"))  # The dashboard's "Roll back".
    eventually(lambda: everywhere(2, 5))
    with closing(Database.open(settings)) as database:
        assert Registry(database, settings).rollback() == 1
    eventually(lambda: everywhere(1, 5))
    ok(admin.post("/models/3/promote"))
    eventually(lambda: everywhere(3, 5))
    assert list_for(admin, "u0-0", placement="home")["model_version"] == 3

    ok(admin.put("/placements/home", json={"k": 3, "tail_share": 0.7}))
    eventually(lambda: everywhere(3, 3))
    users = [f"u{n % 4}-{n % 37}" if n % 3 else "stranger" for n in range(1200)]
    lists = [
        list_for(servers[n % 2].http, user, placement="home", explain=True)
        for n, user in enumerate(users)
    ]
    outside = [item["segment"] != "head" for served in lists[600:] for item in served["items"]]
    assert mean(outside) == pytest.approx(0.7, abs=0.03)
    eventually(lambda: ok(admin.get("/placements/home"))["steering"]["status"] == "holding")
