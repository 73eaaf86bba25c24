from dataclasses import fields, replace

import numpy as np
import pytest

from benchmarks.exact import exact_list
from fairtail.blocks import BLOCK
from fairtail.model import Embeddings, Model
from fairtail.model_file import load_model, save_model
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.score_bounds import add_dot_ceilings
from fairtail.training.layout import by_direction, reordered
from tests.support.models import person_liking, random_model

ITEMS = 24_000


def with_tastes(width):
    """Each vector is one of 20 tastes, with noise, and each user has two."""
    model, rng = random_model(ITEMS, width), np.random.default_rng(0)
    tastes = rng.standard_normal((20, width), np.float32)
    users, items, bias = model.embeddings
    items = tastes[rng.integers(20, size=ITEMS)] + 0.6 * items
    users = tastes[rng.integers(20, size=(len(users), 2))].sum(axis=1) + 0.3 * users
    return replace(model, embeddings=Embeddings(users, items, bias))


def test_another_order_gives_the_same_lists():
    model, order = random_model(timed=True), np.random.default_rng(0).permutation(300)
    moved = reordered(model, order)
    for field in fields(Model):
        if isinstance(value := getattr(model, field.name), np.ndarray) and len(value) == 300:
            assert list(getattr(moved, field.name)) == [value[row] for row in order]

    def listed(each):
        ranker = Ranker(ItemIndex(each))
        ranking = ranker.rank(ranker.with_session(Person(), ["i3", "i70"]), Query(50, 0.3))
        return [each.item_ids[row] for row in ranking.rows]

    assert listed(moved) == listed(model)


def test_vectors_with_no_clusters_keep_the_order_of_popularity():
    model = random_model(ITEMS, 64)
    assert by_direction(model) is model


@pytest.mark.parametrize("width", [8, 64])
def test_cones_rule_out_most_blocks_and_lose_nothing(width, tmp_path):
    save_model(by_direction(with_tastes(width)), tmp_path / "model")
    ranker = Ranker(ItemIndex(load_model(tmp_path / "model")))
    (users, vectors, _), items = ranker.model.embeddings, ranker.index.arrays
    reached = []
    for user, taste in enumerate(users):
        ceilings, dots = np.zeros(ITEMS // BLOCK, np.float32), vectors @ taste
        add_dot_ceilings(ceilings, items.cones, items.norm_extremes, taste, np.linalg.norm(taste))
        assert np.mean(ceilings < dots.reshape(-1, BLOCK).max(axis=1) - 1e-3) < 0.01
        reached.append(np.mean(ceilings >= np.sort(dots)[-10]))
        person, query = person_liking([user], user), Query(10, user / len(users))
        expected, _ = exact_list(ranker, person, query)
        assert ranker.rank(person, query).rows.tolist() == expected.tolist()
    assert np.mean(reached) < 0.5
