from dataclasses import replace

import numpy as np
import pytest

from fairtail.data.catalogue import Item
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.weights import Percentiles, WeightMaker
from tests.support.models import random_model


def test_a_mid_rank_counts_each_item_once_more_than_its_likes():
    values = np.array([1, 2, 2, np.nan, 3])
    ranks = Percentiles(values, np.array([3, 0, 0, 50, 1])).of(values)
    assert ranks == pytest.approx([2 / 8, 5 / 8, 5 / 8, 0.5, 7 / 8])


def maker_for(popularity):
    model = replace(random_model(len(popularity), users=2), popularity=np.array(popularity))
    return WeightMaker(ItemIndex(model, dict.fromkeys(model.item_ids, Item("listed"))))


def test_ranks_are_blind_to_units_and_outliers():
    maker = maker_for([5, 9, 2, 7])
    euros, cents = (
        maker.given(np.array([1, 2, 3, 4.0])),
        maker.given(np.array([100, 200, 300, 1e12])),
    )
    assert (euros["rank"].values == cents["rank"].values).all()


def test_raw_popularity_weights_are_the_papers_and_finite_for_one_like():
    raw = maker_for([1, 5, 100]).built_in()["popularity"]["raw"].values
    assert raw == pytest.approx(1 / np.log([5, 5, 100]))
