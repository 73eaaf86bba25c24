import numpy as np
import pytest

from fairtail.ranking.weights import given_weights, mid_ranks, popularity_weights


def test_a_mid_rank_counts_each_item_once_more_than_its_likes():
    ranks = mid_ranks(np.array([1, 2, 2, np.nan, 3]), np.array([3, 0, 0, 50, 1]))
    assert ranks == pytest.approx([2 / 8, 5 / 8, 5 / 8, 0.5, 7 / 8])


def test_ranks_are_blind_to_units_and_outliers():
    popularity = np.array([5, 9, 2, 7])
    euros, cents = np.array([1, 2, 3, 4.0]), np.array([100, 200, 300, 1e12])
    assert (
        given_weights(euros, popularity)["rank"] == given_weights(cents, popularity)["rank"]
    ).all()


def test_raw_popularity_weights_are_the_papers_and_finite_for_one_like():
    raw = popularity_weights(np.array([1, 5, 100]), 5, np.zeros(3, bool))["raw"]
    assert raw == pytest.approx(1 / np.log([5, 5, 100]))
