import re

import numpy as np
import pytest

from fairtail.files import read_events
from fairtail.report import DataSummary, Figures, Report
from fairtail.settings import TrainSettings
from fairtail.training.run import train
from fairtail_service.registry.gate import objection
from fairtail_service.settings import Settings
from tests.support.planted import taste_groups

SOUND = {"k": 20, "users": 5000, "likes": 20_000, "precision": 0.1, "recall": 0.3}
SOUND |= {"ndcg": 0.3, "ndcg_error": 0.003, "popular_ndcg": 0.1, "di": 3.0, "di_floor": 1.0}
SOUND |= dict.fromkeys(["apl", "lcc", "rp", "gini", "coverage"])


def report(gamma=1.5, min_rating=None, measured=True, events=100_000, **figures):
    return Report.model_construct(
        settings=TrainSettings(),
        data=DataSummary.model_construct(min_rating=min_rating, events=events),
        gamma=gamma,
        validation=Figures(**SOUND | figures) if measured else None,
    )


@pytest.mark.parametrize(
    "candidate",
    [
        pytest.param(report(ndcg=0.27), id="worse within the tolerance"),
        pytest.param(report(ndcg=0.15, popular_ndcg=0.05), id="a harder holdout"),
        pytest.param(report(ndcg=0.2, ndcg_error=0.04), id="worse within the noise"),
        pytest.param(report(di_floor=0.5), id="more data lowers the floor"),
        pytest.param(report(di=6.0, di_floor=2.0), id="less data raises DI"),
        pytest.param(report(di=4.0, users=10), id="DI from twenty hits"),
        pytest.param(report(di=6.0, gamma=1.9), id="DI under another gamma"),
        pytest.param(report(ndcg=0.2, k=10), id="another k"),
        pytest.param(report(ndcg=0.2, min_rating=2), id="another meaning of a like"),
        pytest.param(report(ndcg=0.12, split="time"), id="another kind of split"),
        pytest.param(report(popular_ndcg=0.0, di=None), id="nothing to divide by"),
    ],
)
def test_passes(candidate):
    assert objection(candidate, report(), 0.15) is None


def test_a_replay_of_later_days_may_swing_with_the_season_but_not_collapse():
    def objects(ndcg, events):
        candidate = report(ndcg=ndcg, events=events, split="time", baseline="recent")
        return objection(candidate, report(split="time", baseline="recent"), 0.15)

    assert "that of recent bestsellers" in objects(0.2, 100_100)
    assert objects(0.2, 110_000) is None and objects(0.12, 110_000)


@pytest.mark.parametrize(
    ("candidate", "live", "reason"),
    [
        (report(ndcg=0.2), report(), "less accurate than the live model: .* 2.00 .* 3.00"),
        (report(ndcg=0.2, ndcg_error=0.02), report(), "less accurate than the live model"),
        (report(popular_ndcg=0.2), report(), "less accurate than the live model"),
        (report(ndcg=0.2, gamma=1.9), report(), "less accurate than the live model"),
        (report(di=4.0), report(), "more biased than the live model: .* 4.00 .* 3.00"),
        (report(ndcg=0.02, min_rating=2), report(), "less accurate than the most-popular list"),
        (report(ndcg=0.02), report(measured=False), "less accurate than the most-popular list"),
        (report(measured=False), report(), "Too little data"),
    ],
)
def test_refuses_with_the_reason(candidate, live, reason):
    assert re.search(reason, objection(candidate, live, 0.15))


def test_tiny_data_goes_live_and_keeps_doing_so(open_site):
    site = open_site(likes=[("a", "x"), ("b", "y")])
    assert site.train().promoted
    assert site.versions()[1].report.validation is None
    site.like([("b", "x")])
    assert site.train().promoted


def test_a_worse_model_is_registered_and_can_be_promoted_by_hand(site):
    site.train()
    job = site.train({"model": "popular"})
    assert (job.status, job.model_version, job.promoted, site.live()) == ("succeeded", 2, False, 1)
    assert "less accurate" in job.reason
    assert site.versions()[2].reason == job.reason
    site.registry.promote(2)
    assert site.live() == 2


def test_junk_data_does_not_replace_a_good_model(open_site):
    likes = taste_groups(users=100)
    site = open_site(likes=likes)
    site.train()
    users, items = zip(*likes, strict=True)
    rng = np.random.default_rng(0)
    site.like(zip(users * 2, rng.permutation(items * 2).tolist(), strict=True))
    assert "less accurate" in site.train().reason


def test_a_month_of_daily_retrains_on_a_growing_shop_keeps_promoting(open_site):
    likes = taste_groups(users=60)
    days = np.array_split(np.random.default_rng(0).permutation(len(likes)), 30)
    site = open_site(likes=[])
    for day in days:
        site.like(likes[number] for number in day)
        assert site.train().reason is None
    assert sorted(site.versions()) == list(range(21, 31))


def test_a_real_shops_first_weeks_of_daily_retrains_keeps_promoting(real_data):
    events = read_events(real_data / "online-retail/online_retail.csv.gz")
    day, live = events.time // 86_400_000, None
    for today in np.unique(day)[:18]:
        _, report = train(events.select(day <= today), TrainSettings(), previous=live)
        assert not (live and objection(report, live, Settings().gate_tolerance))
        live = report
