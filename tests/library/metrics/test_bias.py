import numpy as np
import pytest
from scipy.stats import variation
from sklearn.metrics import mutual_info_score

from fairtail.data.segments import DISTANT, HEAD, TAIL
from fairtail.metrics import bias

POPULARITY = np.array([100, 20, 10, 10, 1])
SEGMENTS = np.array([HEAD, TAIL, TAIL, TAIL, DISTANT])
SHOWN = np.array([6, 2, 1, 0, 1])


def test_exposure_on_a_table_small_enough_to_check_by_eye():
    assert bias.recommendation_popularity(SHOWN, POPULARITY) == (600 + 40 + 10 + 1) / 10
    assert bias.tail_share(SHOWN, SEGMENTS) == 3 / 10
    assert bias.tail_coverage(SHOWN, SEGMENTS) == 2 / 3
    assert bias.coverage(SHOWN) == 4 / 5
    # In proportion, the ten impressions would go 7.1, 1.4, 0.7, 0.7 and 0.07.
    assert bias.share_given_due(SHOWN, POPULARITY, SEGMENTS == HEAD) == 0
    assert bias.share_given_due(SHOWN, POPULARITY, SEGMENTS != HEAD) == 3 / 4


def test_gini_counts_items_never_shown_and_equals_half_the_relative_mean_difference():
    assert bias.gini(np.repeat([7, 0], [10, 990])) == pytest.approx(0.99)
    assert bias.gini(SHOWN) == pytest.approx(
        np.abs(SHOWN - SHOWN[:, None]).mean() / SHOWN.mean() / 2
    )


def test_di_is_zero_when_hits_follow_the_criterion_and_skips_items_with_no_likes():
    likes = np.array([16, 4, 0])
    assert bias.deviation_of_interactions(np.array([4, 2, 9]), likes, 1.5) == 0
    assert bias.deviation_of_interactions(np.array([4, 0, 0]), likes, 1.5) == 1


def test_the_floor_is_what_a_fair_system_shows():
    rng = np.random.default_rng(0)
    likes = rng.zipf(2, 50_000).clip(max=500)
    hits = rng.poisson(0.3 * likes**0.7)
    found = bias.deviation_of_interactions(hits, likes, 1.3)
    assert found == pytest.approx(bias.deviation_floor(hits, likes, 1.3), rel=0.02)


def test_agrees_with_scipy_and_scikit_learn():
    rng = np.random.default_rng(0)
    likes = rng.integers(1, 60, 500)
    hits = rng.binomial(likes, likes / 100)
    rates = hits / likes**0.5

    def deciles(values):
        return np.digitize(values, np.percentile(values, range(10, 100, 10)), right=True)

    assert bias.deviation_of_interactions(hits, likes, 1.5) == pytest.approx(variation(rates))
    binned = mutual_info_score(deciles(rates), deciles(likes))
    assert bias.mutual_information(hits, likes, 1.5) == pytest.approx(binned)
    distinct = mutual_info_score(rates.astype(str), likes)
    assert bias.paper_mutual_information(hits, likes, 1.5) == pytest.approx(distinct)


def test_nothing_to_measure_is_none():
    none = np.zeros(5, np.int64)
    by_rate = bias.deviation_of_interactions, bias.deviation_floor, bias.mutual_information
    assert [figure(none, POPULARITY, 1.5) for figure in by_rate] == [None] * 3
    assert bias.gini(none) is bias.tail_share(none, SEGMENTS) is None
    assert bias.share_given_due(none, POPULARITY, SEGMENTS == HEAD) is None
