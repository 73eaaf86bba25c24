import re
from pathlib import Path

import polars as pl
import pytest

import fairtail
from fairtail.errors import BadInput
from tests.support.planted import group_of, taste_groups

PAGE = Path(__file__).parents[2] / "docs/library.md"


def test_the_documented_example_runs(real_data, monkeypatch):
    monkeypatch.chdir(real_data / "ml-latest-small")
    made = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1], made)
    assert made["lists"].groupby("user_id").size().to_dict() == {"1": 5, "2": 5}
    assert len(made["basket"]) == 5 and "3114" not in set(made["basket"].item_id)
    ndcg = made["figures"].set_index("method").ndcg
    assert ndcg["blend"] > 1.3 * ndcg["popular"]
    assert made["ndcg"] > 1.3 * made["recommender"].report.validation.baseline_ndcg > 0


def test_polars_in_and_out_with_a_catalogue():
    events = pl.DataFrame(taste_groups(), ["user_id", "item_id"], orient="row")
    items = pl.DataFrame({"item_id": ["new", "i1-0"], "categories": ["one", "one"]})
    recommender = fairtail.fit(events, items, preset="fast")
    lists = pl.from_arrow(recommender.recommend(k=3))
    assert len(lists) == 160 * 3 and lists.join(events, ["user_id", "item_id"]).is_empty()
    assert all(
        group_of(user) == group_of(item)
        for user, item in lists["user_id", "item_id"].rows()
        if item != "new"
    )
    narrowed = recommender.recommend("a stranger", categories="one", exclude=["i1-0"])
    assert narrowed["item_id"].to_pylist() == ["new"]
    with pytest.raises(BadInput, match="dimension"):
        fairtail.fit(events, dimension=3)


def test_a_saved_recommender_gives_the_same_lists_under_rules_and_own_weights(tmp_path):
    events = pl.DataFrame(taste_groups(), ["user_id", "item_id"], orient="row")
    items = pl.DataFrame({"item_id": ["i1-0", "i1-1", "i2-0"], "brand": ["A", "A", "B"]})
    fitted = fairtail.fit(events, items, preset="fast")
    fitted.save(tmp_path / "shop.zip")
    loaded = fairtail.Recommender.load(tmp_path / "shop.zip")
    assert loaded.report == fitted.report and loaded.recommend() == fitted.recommend()

    def listed(**options):
        return loaded.recommend("u0-0", **options)["item_id"].to_pylist()

    assert listed(where="brand:a", max_per="brand:1", pin="i1-1") == ["i1-1"]
    assert listed(k=1, alpha=1, weights={"i3-7": 5}) == ["i3-7"]
    with pytest.raises(BadInput, match="no option pins"):
        listed(pins="i1-1")
