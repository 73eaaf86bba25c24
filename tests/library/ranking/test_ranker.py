from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.exact import exact_list, exact_scores
from fairtail.data.catalogue import Item
from fairtail.data.likes import NO_HISTORY, History
from fairtail.errors import BadInput
from fairtail.model import Embeddings, Neighbours
from fairtail.ranking.ranker import Query, Ranker
from tests.support.models import random_model

CATALOGUE = {
    f"i{n}": Item(categories=(f"c{n % 7}",), value=n % 11 or None, available=n % 13 > 0)
    for n in range(305)  # Five are newer than the model.
}
IDS = st.lists(st.sampled_from([*CATALOGUE, "unknown"]), max_size=40)
QUERIES = st.builds(
    Query,
    k=st.integers(1, 400),
    offset=st.integers(0, 20),
    alpha=st.sampled_from([0.0, 0.1, 0.5, 0.8, 1.0]),
    weights=st.sampled_from(["popularity", "coverage", "value", "mine"]),
    scale=st.sampled_from(["rank", "raw"]),
    categories=st.lists(st.sampled_from(["c0", "C1", "none"]), max_size=2),
    exclude=IDS,
    candidates=st.none() | IDS,
    include_seen=st.booleans(),
)


@pytest.fixture(scope="module")
def ranker():
    return Ranker(random_model(), CATALOGUE, {"mine": {"i1": 5, "i2": -1}})


def history_of(seed, items=305, most=60):
    rng = np.random.default_rng(seed)
    seen = rng.choice(items, rng.integers(most), replace=False).astype(np.int32)
    return History(seen[::2].copy(), rng.choice(np.float32([1, 3]), len(seen[::2])), seen)


@given(user=st.integers(0, 39), query=QUERIES)
def test_a_list_is_the_exact_ranking_alone_and_in_a_batch(ranker, user, query):
    history = history_of(user)
    ranking, expected = ranker.rank(user, history, query), exact_list(ranker, user, history, query)
    assert ranking.rows.tolist() == expected.tolist()
    weights = ranker.weights_for(query)[expected]
    mixed = (1 - query.alpha) * ranking.relevance + query.alpha * weights
    assert ranking.scores == pytest.approx(mixed, abs=1e-4)
    (line,) = ranker.rank_users([user], [history], query).rows
    assert line[line >= 0].tolist() == expected.tolist()


@pytest.mark.parametrize("width", [24, 160])
def test_pruning_a_large_catalogue_loses_nothing(width):
    ranker, query = Ranker(random_model(20_000, width)), Query(k=10, alpha=0.25)
    for user in range(20):
        history = history_of(user, 20_000, most=2000)
        ranking = ranker.rank(user, history, query)
        assert ranking.rows.tolist() == exact_list(ranker, user, history, query).tolist()
        expected = exact_scores(ranker, user, history)[ranking.rows]
        assert ranking.relevance * ranker.model.score_gap == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("weights", ["popularity", "coverage", "value", "mine"])
def test_alpha_leads_from_relevance_to_the_weights(ranker, weights):
    def ranked(alpha):
        return ranker.rank(0, NO_HISTORY, Query(400, alpha, weights))

    assert (np.diff(ranked(0).relevance) <= 0).all()
    rows, _, relevance, _ = ranked(1)
    steps = np.diff(ranker.weights[weights]["rank"][rows])
    assert (steps <= 0).all() and (np.diff(relevance)[steps == 0] <= 0).all()
    pushed = [ranker.weights[weights]["rank"][ranked(a / 10).rows[:20]].mean() for a in range(11)]
    assert (np.diff(pushed) >= -1e-6).all() and pushed[-1] > pushed[0]


def test_of_two_equally_relevant_items_the_rarer_rises_and_ties_go_by_item():
    zeros = np.zeros(2, np.float32)
    model = replace(
        random_model(items=2, users=2),
        embeddings=Embeddings(np.ones((2, 1), np.float32), np.ones((2, 1), np.float32), zeros),
        neighbours=Neighbours.none(2),
        offsets=zeros,
        popularity=np.array([100, 10]),
        segments=np.int8([0, 1]),
    )
    for scale in "rank", "raw":
        queries = [Query(alpha=alpha, scale=scale) for alpha in (0, 0.01, 0.5, 1)]
        assert [Ranker(model).rank(0, NO_HISTORY, q).rows[0] for q in queries] == [0, 1, 1, 1]


def test_a_stranger_gets_popular_items_which_obey_alpha(ranker):
    plain, *pushed = (ranker.rank(None, NO_HISTORY, Query(alpha=a)) for a in (0, 0.25, 0.5, 0.75))
    popularity = ranker.shelf.popularity
    assert plain.source == "popular"
    assert (popularity[plain.rows] == np.sort(popularity[ranker.shelf.available])[:-11:-1]).all()
    assert (np.diff([popularity[each.rows].mean() for each in (plain, *pushed)]) < 0).all()


def test_distant_items_and_dead_stock_get_no_push_unless_marked_available():
    model = random_model()
    rarest = np.argsort(np.where(model.popularity < 5, 999, model.popularity))[:2]
    stale = np.isin(np.arange(300), [*rarest, model.popularity.argmax()])
    ranker = Ranker(replace(model, stale=stale), {model.item_ids[rarest[1]]: Item(available=True)})
    weights = ranker.weights["popularity"]["rank"]
    assert weights[rarest[0]] == 0.5 and weights[rarest[1]] > 0.9
    assert weights[model.popularity.argmax()] < 0.1
    assert set(weights[model.popularity < 5]) == {0.5}


@pytest.mark.parametrize("options", [{"k": 0}, {"alpha": float("nan")}, {"weights": "nobody's"}])
def test_a_bad_query_is_refused(ranker, options):
    with pytest.raises(BadInput):
        ranker.rank(0, NO_HISTORY, Query(**options))
