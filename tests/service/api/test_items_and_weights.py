import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairtail_service.lists.batch import write_lists
from fairtail_service.settings import Settings
from tests.support.calls import ids, list_for, ok, post_event, put_item, refused, top
from tests.support.service import eventually, open_client


def test_an_unavailable_item_is_in_no_kind_of_list(client, shop_home, tmp_path):
    def lists():
        write_lists(Settings(home=shop_home), ["u1-0"], {"include_seen": True}, tmp_path / "b.csv")
        with (tmp_path / "b.csv").open(encoding="utf-8-sig") as file:
            batch = [row["item_id"] for row in csv.DictReader(file)]
        return [
            top(client, "u1-0", include_seen=True),
            top(client, "stranger"),
            ids(ok(client.post("/recommend", json={"history": ["i1-1"]}))),
            ids(ok(client.post("/recommend", json={"candidates": ["i1-0", "i1-1"]}))),
            ids(ok(client.get("/similar/i1-1"))),
            batch,
        ]

    assert all("i1-0" in listed for listed in lists())
    put_item(client, "i1-0", available=False)
    assert not any("i1-0" in listed for listed in lists())
    report = ok(client.get("/items/i1-0"))
    assert not report["eligible"] and "unavailable" in report["reasons"][0]


def test_a_new_item_starts_from_its_category_and_counts_in_coverage(client):
    edits = [{"item_id": f"i2-{number}", "categories": ["tea"]} for number in range(25)]
    ok(client.put("/items", json=[*edits, {"item_id": "new/tea", "categories": ["tea"]}]))
    assert "new/tea" in top(client, "u2-0", k=16, preview=True)
    assert "new/tea" not in top(client, "u1-0", k=15, preview=True)
    list_for(client, "u2-0", k=16)
    coverage = eventually(lambda: ok(client.get("/metrics/bias"))["coverage"])
    assert coverage == pytest.approx(16 / 101)


def test_changes_sent_together_all_show_once_they_are_acknowledged(client):
    def restock(number):
        item = f"i1-{number}"
        for available in False, True, False:
            put_item(client, item, available=available, value=number)
            assert (item in top(client, "stranger", k=100, preview=True)) == available

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(restock, range(16)))
    assert [ok(client.get(f"/items/i1-{n}"))["value"] for n in range(16)] == list(range(16))


def test_attributes_are_kept_replaced_and_cleared(empty_client):
    def after(**edit):
        put_item(empty_client, "pot", **edit)
        return ok(empty_client.get("/items/pot"))["attributes"]

    assert after(title="Teapot") == {}
    assert after(attributes={"Brand": "Acme", "cups": 4}) == {"brand": "Acme", "cups": "4"}
    assert after(value=3) == {"brand": "Acme", "cups": "4"}
    assert after(attributes={"brand": "Other"}) == {"brand": "Other"}
    assert after(attributes=None) == {}
    refusal = empty_client.put("/items", json={"item_id": "pot", "attributes": {"a:b": "c"}})
    assert refusal.status_code == 422 and "no colon" in refusal.text


def test_fields_left_out_are_kept_and_null_clears(empty_client):
    put_item(empty_client, "pot", title="Teapot", categories=["tea"], value=12.5)
    put_item(empty_client, "pot", value=None, available=False)
    item = ok(empty_client.get("/items/pot"))
    fields = item["title"], item["categories"], item["value"], item["available"]
    assert fields == ("Teapot", ["tea"], None, False)
    assert "PUT /items" in refused(empty_client.get("/items/cup"), 404)


def test_an_items_report_counts_its_impressions_and_wins(client):
    answer = list_for(client, "u0-0")
    item = ids(answer)[0]
    post_event(client, "u0-0", item, list_id=answer["list_id"])
    eventually(lambda: ok(client.get(f"/items/{item}"))["impressions"] == 1)
    report = ok(client.get(f"/items/{item}"))
    assert report["interactions"] == 1 and 0 < report["fair_share"] < 1
    assert report["weight"] == report["weights"]["popularity"]


def test_value_weights_follow_the_catalogue_with_no_retrain(client):
    ok(client.put("/items", json=[{"item_id": f"i3-{n}", "value": n} for n in range(25)]))
    assert top(client, "u0-0", k=2, alpha=1, weights="value") == ["i3-24", "i3-23"]


def test_uploaded_weights_promote_and_demote_until_deleted(client):
    first = top(client, "u0-0")[0]
    receipt = ok(client.put("/weights/sale", json={"i3-9": 5, first: -1, "unknown": 1}))
    assert (receipt["items"], receipt["unknown_items"]) == (3, 1)
    names = [entry["name"] for entry in ok(client.get("/weights"))]
    assert names == ["popularity", "coverage", "value", "sale"]
    listed = top(client, "u0-0", k=100, alpha=1, weights="sale")
    assert (listed[0], listed[-1]) == ("i3-9", first)
    ok(client.delete("/weights/sale"))
    assert "popularity" in refused(client.get("/recommend/u0-0?weights=sale"), 422)
    refused(client.delete("/weights/sale"), 404)


def test_built_in_and_default_weights_cannot_be_removed(shop_home):
    with open_client(Settings(home=shop_home, default_weights="house")) as client:
        ok(client.put("/weights/house", json={"i0-0": 1}))
        assert "default_weights" in refused(client.delete("/weights/house"), 409)
        assert "built in" in refused(client.delete("/weights/value"), 422)
        assert "built in" in refused(client.put("/weights/value", json={"i0-0": 1}), 422)


def test_default_weights_that_do_not_exist_are_named_at_start_and_in_readiness(shop_home, caplog):
    with open_client(Settings(home=shop_home, default_weights="house")) as client:
        assert "default_weights is 'house'" in caplog.text
        assert "default_weights is 'house'" in refused(client.get("/readyz"), 503)
        ok(client.put("/weights/house", json={"i0-0": 1}))
        ok(client.get("/readyz"))
