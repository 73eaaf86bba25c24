"""The default model, as `fairtail train` makes it."""

import numpy as np
import pytest

from fairtail.errors import Diverged, TooLittleData
from fairtail.evaluation.compare import evaluate
from fairtail.files import read_events
from fairtail.model_file import model_bytes
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.ranker import Query, Ranker
from fairtail.settings import TrainSettings
from fairtail.training.methods import blend
from fairtail.training.run import train
from tests.support.models import person_liking
from tests.support.planted import events_of, group_of, taste_groups

EVENTS = events_of(taste_groups(users=150, items=80))


def trained(events=EVENTS, previous=None, **settings):
    return train(events, TrainSettings(**settings), previous=previous)


@pytest.fixture(scope="module")
def default():
    return trained()


def test_known_users_and_sessions_stay_in_their_taste_group(default):
    model, ranker = default.model, Ranker(ItemIndex(default.model))
    for user, item in ("u0-0", "i0-3"), ("u2-5", "i2-0"), (None, "i3-9"):
        person = person_liking(ranker.index.rows_of([item]), model.user_rows.get(user))
        rows = ranker.rank(person, Query()).rows
        assert {group_of(model.item_ids[row]) for row in rows} == {group_of(item)}


def test_a_basket_from_another_group_takes_over_much_of_a_known_users_list(default):
    model, ranker = default.model, Ranker(ItemIndex(default.model))
    liked = ranker.index.rows_of(f"i0-{n}" for n in range(0, 60, 3))
    person = ranker.with_session(person_liking(liked, model.user_rows["u0-0"]), ["i3-0", "i3-1"])
    groups = [group_of(model.item_ids[row]) for row in ranker.rank(person, Query()).rows]
    assert groups.count("3") >= 4


def test_the_same_seed_gives_the_same_bytes(default):
    assert model_bytes(trained().model) == model_bytes(default.model)
    assert model_bytes(trained(seed=1).model) != model_bytes(default.model)


def test_a_larger_budget_buys_a_lower_di_and_is_not_overspent():
    plain, fair = (trained(gamma=1.5, accuracy_budget=b) for b in (0, 0.2))
    assert not plain.model.offsets.any()
    before, after = plain.report.validation, fair.report.validation
    assert after.di < before.di and 0.8 <= after.ndcg / before.ndcg < 0.95


def test_the_report_has_curves_that_trade_accuracy_for_the_tail(default):
    assert set(default.report.curves) == {"popularity", "coverage"}
    first, *_, last = default.report.curves["popularity"]
    assert (first.alpha, last.alpha) == (0, 1) and last.apl > first.apl and last.ndcg < first.ndcg


def test_a_retrain_keeps_gamma_and_the_tuned_values_unless_asked(default):
    tuned = default.report.tuned | {"ridge": 7.0}
    previous = default.report.model_copy(update={"gamma": 1.23, "tuned": tuned})
    again = trained(previous=previous).report
    afresh = trained(previous=previous, gamma="estimate", retune=True).report
    assert (again.gamma, again.tuned["ridge"]) == (1.23, 7.0)
    assert (afresh.gamma, afresh.tuned) == (default.report.gamma, default.report.tuned)


def test_two_users_are_enough_and_one_is_not():
    _, report = trained(events_of([("a", "x"), ("a", "y"), ("b", "x")]))
    assert report.validation is None and not report.gamma_fixed
    with pytest.raises(TooLittleData, match="1 user"):
        trained(events_of([("a", "x"), ("a", "y")]))


def test_vectors_that_are_not_finite_are_an_error(monkeypatch):
    fit_als = blend.fit_als
    monkeypatch.setattr(
        blend, "fit_als", lambda *given: (fit := fit_als(*given))._replace(items=fit.items * np.nan)
    )
    with pytest.raises(Diverged):
        trained(gamma=1.5)


def test_on_real_ratings_it_beats_plain_bpr_in_accuracy_and_in_bias(real_data):
    events = read_events(real_data / "ml-latest-small/ratings.csv")
    ours, plain = (line.mean for line in evaluate(events, "ipl", ["blend", "mf"]).summaries)
    assert ours["ndcg"] > plain["ndcg"] and ours["di"] < plain["di"]


def test_on_very_sparse_reviews_a_stronger_l2_is_found_and_pays(real_data, monkeypatch):
    events = read_events(real_data / "amazon-beauty/events.csv.gz", time="none")
    als_alone = {"gamma": 1.5, "accuracy_budget": 0, "steps": 0, "neighbours": 0, "dimensions": 96}
    searched = trained(events, **als_alone).report
    monkeypatch.setattr(blend, "_THIN_LIKES", 0)
    usual = trained(events, **als_alone).report
    assert searched.tuned["l2_factor"] > 1 and searched.validation.ndcg > usual.validation.ndcg
