"""The default model on data with times, where the future is what counts."""

import numpy as np
import pytest

import fairtail
from fairtail.data import fields
from fairtail.data.catalogue import Item
from fairtail.data.clock import DAY
from fairtail.evaluation.compare import evaluate
from fairtail.files import read_catalogue, read_events
from fairtail.model_file import model_bytes
from tests.support.planted import group_of, timed_events, timed_rows

ROWS = timed_rows(users=2000)
WORDS = "teapot", "spade", "pillow", "lantern"
CATALOGUE = {f"i{g}-{n}": Item(f"{WORDS[g]} no{g}x{n}") for g in range(4) for n in range(30)}


def fit(rows=ROWS, catalogue=CATALOGUE, **settings):
    return fairtail.fit(timed_events(rows), catalogue, gamma=1.5, **settings)


def listed(table):
    return table["item_id"].to_pylist()


def numbers(items):
    return [int(item.split("-")[1]) for item in items]


@pytest.fixture(scope="module")
def shop():
    return fit()


def test_it_is_validated_on_a_replay_and_beats_the_best_simple_method(shop):
    figures = shop.report.validation
    assert (figures.split, figures.k, figures.baseline) == ("time", 10, "recent")
    assert figures.ndcg > 1.5 * figures.baseline_ndcg > 1.5 * figures.popular_ndcg
    assert len(shop.model.scorer.output) and not shop.model.user_ids


def test_the_same_seed_gives_the_same_bytes(shop):
    assert model_bytes(fit().model) == model_bytes(shop.model)


def test_strangers_get_what_is_in_fashion_now_and_it_is_due_the_most(shop):
    assert min(numbers(listed(shop.recommend("a stranger", k=5)))) >= 24
    late = np.array(numbers(shop.model.item_ids)) >= 22
    assert shop.model.demand[late].sum() > 1.5 * shop.model.popularity[late].sum()


def test_a_session_is_followed_by_what_comes_next(shop):
    assert listed(shop.recommend_from(["i2-9", "i2-10"], k=1)) == ["i2-11"]
    assert listed(shop.recommend_from(["i2-10", "i2-20"], k=1)) == ["i2-21"]


def test_a_title_alone_places_a_new_item(shop):
    new = {f"new-{word}": Item(f"blue {word}") for word in WORDS}
    served = fairtail.Recommender(shop.model, shop.report, timed_events(ROWS), CATALOGUE | new)
    for group, word in enumerate(WORDS):
        assert listed(served.recommend(f"u{group}-{group}", candidates=[*new], k=1)) == [
            f"new-{word}"
        ]


@pytest.mark.parametrize("days_ahead", [0, 9000], ids=["today", "in the future"])
def test_one_late_event_after_an_old_export_changes_next_to_nothing(shop, days_ahead):
    again = fit([*ROWS, ("u0-0", "i0-1", fields.now() + days_ahead * DAY)], preset="fast")
    assert not again.model.stale.any()
    assert len({*listed(again.recommend("nobody"))} & {*listed(shop.recommend("nobody"))}) >= 8


def test_a_shop_too_small_to_validate_still_follows_tastes_and_fashion():
    small = fit(timed_rows(users=40, groups=2, items=12), {})
    assert small.report.validation is None and small.model.follows_trends
    lists = small.recommend(k=2).to_pylist()
    assert np.mean([group_of(line["user_id"]) == group_of(line["item_id"]) for line in lists]) > 0.8
    assert min(numbers(listed(small.recommend("a stranger", k=2)))) >= 6


def test_seen_items_return_with_include_seen_though_nobody_ever_repeats():
    firsts = list({(user, item): (user, item, time) for user, item, time in ROWS[::-1]}.values())
    shop, user = fit(firsts, preset="fast"), ROWS[-1][0]
    own = {item for who, item, _ in firsts if who == user}
    assert own & set(listed(shop.recommend(user, include_seen=True)))


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_on_real_ratings_coverage_shows_clearly_more_of_the_tail(real_data, preset):
    shop = fairtail.fit(real_data / "ml-latest-small/ratings.csv", preset=preset, gamma=1.5)
    lists = (listed(shop.recommend(weights="coverage", alpha=alpha)) for alpha in (0, 0.5))
    tail = {
        item
        for item, segment in zip(shop.model.item_ids, shop.model.segments, strict=True)
        if segment == 1
    }
    plain, pushed = (len(tail.intersection(items)) for items in lists)
    stored = {point.alpha: point.lcc for point in shop.report.curves["coverage"]}
    assert pushed > 1.5 * plain and stored[0.5] > 1.3 * stored[0]


def test_on_a_real_shops_future_it_beats_bestsellers_and_shows_them_their_tail(real_data):
    path = real_data / "online-retail/online_retail.csv.gz"
    options = {"catalogue": read_catalogue(path), "settings": {"gamma": 1.5}}
    found = evaluate(read_events(path), methods=["blend", "recent"], **options)
    ours, recent = (line.mean for line in found.summaries)
    assert ours["ndcg"] > 1.45 * recent["ndcg"] and ours["hits_tail"] > recent["hits_tail"]
