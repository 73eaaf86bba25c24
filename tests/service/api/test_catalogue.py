import pytest

from fairtail.data.clock import DAY
from fairtail_service.settings import Settings
from tests.support.calls import ids, ok, post_event, put_item, refused, top
from tests.support.service import STOCKED_AT, open_client


def found(client, **parameters):
    return ids(ok(client.get("/items", params=parameters)))


def test_search_ranks_the_id_then_the_title_then_the_most_liked(client):
    titles = {"i0-20": "Blow-Up", "i0-0": "Knocked Up", "x": "Up (2009)", "Up": "Quiz Show"}
    ok(client.put("/items", json=[{"item_id": i, "title": t} for i, t in titles.items()]))
    assert found(client, q="Up ") == ["Up", "x", "i0-0", "i0-20"]
    assert found(client, q="Up", offset=1, limit=2) == ["x", "i0-0"]
    assert ok(client.get("/items?limit=1"))["total"] == len(found(client, limit=1000)) == 102
    put_item(client, "x", title="Down")
    put_item(client, "later", title="Up")
    assert found(client, q="up") == ["later", "i0-0", "i0-20", "Up"]
    ok(client.delete("/items/Up"))
    assert ok(client.get("/items?q=up"))["total"] == 3 and found(client, q="dow") == ["x"]


def test_a_deleted_item_is_gone_until_it_is_described_again(shop_home):
    with open_client(Settings(home=shop_home)) as client:
        put_item(client, item := top(client, "u0-0")[0], title="Teapot")
        ok(client.delete(f"/items/{item}"))
        post_event(client, "ann", item)
        assert item not in top(client, "u0-0", pin=item)
    with open_client(Settings(home=shop_home)) as client:
        assert item not in top(client, "u0-0", k=100) + found(client, limit=1000)
        refused(client.get(f"/items/{item}"), 404)
        refused(client.delete(f"/items/{item}"), 404)
        put_item(client, item, value=1)
        assert item in top(client, "u0-0") and ok(client.get(f"/items/{item}"))["title"] is None


def test_deletion_on_each_database(database_url, tmp_path):
    with open_client(Settings(home=tmp_path, database_url=database_url)) as client:
        post_event(client, "ann", "tea")
        put_item(client, "mug", available=False)
        ok(client.delete("/items/tea"))
        assert found(client) == ["mug"]


def test_the_first_reason_is_the_real_one(client):
    def report(item):
        return ok(client.get(f"/items/{item}"))

    put_item(client, "new", title="Zeppelin", categories=["unheard of"])
    assert "No other item shares" in report("new")["reasons"][0]
    ok(client.post("/events", json=[{"user_id": n, "item_id": "new"} for n in range(40)]))
    assert report("new")["likes"] == 40 and "40 people like it now" in report("new")["reasons"][0]
    assert "It is in the top 10" in report("i0-0")["reasons"][0]


def test_an_old_item_that_sells_again_is_not_called_dead(client):
    client.app.state.context.state.live.ranker.index.dead_stock[:] = True
    for day in range(1, 150):  # The shop's clock moves a day at most with each event.
        post_event(client, "ann", "i0-0", timestamp=STOCKED_AT + day * DAY)
    assert "no like for a long time" in ok(client.get("/items/i1-6"))["reasons"][0]
    post_event(client, "bob", "i1-6")
    assert "selling again" in ok(client.get("/items/i1-6"))["reasons"][0]


def test_exposure_by_brand_stands_against_each_brands_fair_share(shop_home):
    with open_client(Settings(home=shop_home)) as client:
        brands = {f"i{g}-{n}": f"Brand {g}" for g in range(4) for n in range(25)}
        edits = [{"item_id": i, "attributes": {"brand": brand}} for i, brand in brands.items()]
        ok(client.put("/items", json=edits))
        top(client, "u2-0", k=3, where="brand:brand 2")
        top(client, "u1-0", k=1, where="brand:brand 1")
    with open_client(Settings(home=shop_home)) as client:
        groups = ok(client.get("/metrics/bias?by=brand"))["groups"]
        shown = [(group["name"], group["impression_share"]) for group in groups[:2]]
        assert shown == [("Brand 2", 0.75), ("Brand 1", 0.25)]
        assert [group["fair_share"] for group in groups] == pytest.approx([0.25] * 4, abs=0.02)
        assert ok(client.get("/metrics/bias?by=seller"))["groups"] == []
