from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from benchmarks.exact import exact_list, exact_terms
from fairtail.blocks import extremes_of
from fairtail.data.catalogue import Item
from fairtail.data.clock import DAY, HOUR
from fairtail.data.segments import segment_items
from fairtail.data.trends import Trends, Votes
from fairtail.errors import BadInput
from fairtail.model import Embeddings, Links
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.reasons import explain
from fairtail.ranking.retrieval import start_search
from fairtail.ranking.rules import parse_rules
from fairtail.ranking.terms import log1p
from fairtail.ranking.weights import BUILT_IN
from tests.support.models import person_liking, random_model

NOW = 100 * DAY
CATALOGUE = {
    f"i{n}": Item(f"w{n % 17} v{n % 29} only{n}", (f"c{n % 7}",), n % 11 or None, n % 13 > 0)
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


def ranker_of(model, catalogue=None):
    index, rng = ItemIndex(model, catalogue), np.random.default_rng(0)
    counts = index.popularity * np.vstack([rng.random((4, len(index))), np.ones(len(index))])
    mine = np.zeros(len(index))
    mine[1:3] = 5, -1
    return Ranker(index, Trends(counts, NOW), {"mine": mine})


@pytest.fixture(scope="module")
def ranker():
    return ranker_of(random_model(), CATALOGUE)


@pytest.fixture(scope="module", params=["untimed", "timed"])
def each_ranker(request):
    return ranker_of(random_model(timed=request.param == "timed"), CATALOGUE)


def person_of(seed, items=305, most=60):
    """With some items only seen, some liked at one instant, and perhaps a session."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(items, rng.integers(3, most), replace=False).astype(np.int32)
    history = person_liking(rows).history
    history["strength"] = rng.choice([0, 1, 3], len(rows))
    history["strength"][:3], history["count"] = 1, rng.integers(1, 4, len(rows))
    history["recent"] = history["count"] * rng.random(len(rows))
    history["liked_at"] = np.sort(NOW - HOUR * rng.integers(0, 12, len(rows)) ** 3)
    person = Person(history, seed if seed % 3 else None)
    return person.with_session(np.int32([rows[1], items - 1 - seed]), NOW) if seed % 2 else person


@given(user=st.integers(0, 39), query=QUERIES)
def test_a_list_is_the_exact_ranking_alone_and_in_a_batch(each_ranker, user, query):
    person = person_of(user)
    ranking = each_ranker.rank(person, query)
    expected, relevance = exact_list(each_ranker, person, query)
    assert ranking.relevance == pytest.approx(relevance, abs=1e-3)
    assert ranking.rows.tolist() == expected.tolist()
    (line,) = each_ranker.rank_many([person], query).rows
    assert line[line >= 0].tolist() == expected.tolist()

    reasons = explain(each_ranker, ranking, person, query)
    mixed = [(1 - query.alpha) * each.relevance + query.alpha * each.weight for each in reasons]
    assert ranking.scores == pytest.approx(mixed, abs=1e-4)
    liked = {each_ranker.index.item_ids[row] for row in person.history["item"]}
    assert all(set(each.because) <= liked for each in reasons)
    # What is left over goes under `correction`, so only a net may leave anything.
    has_net = bool(len(each_ranker.model.scorer.output))
    assert has_net or all(abs(each.parts.get("correction", 0)) < 1e-3 for each in reasons)


@pytest.mark.parametrize(("width", "timed"), [(24, False), (160, False), (24, True)])
def test_pruning_a_large_catalogue_loses_nothing(width, timed):
    ranker, query = ranker_of(random_model(20_000, width, timed=timed)), Query(k=10, alpha=0.25)
    for user in range(20):
        person = person_of(user, 20_000, most=2000)
        assert (
            ranker.rank(person, query).rows.tolist()
            == exact_list(ranker, person, query)[0].tolist()
        )


@pytest.mark.parametrize("include_seen", [False, True])
def test_a_sweep_gives_the_list_of_each_setting(each_ranker, include_seen):
    settings = [(0.0, "popularity"), (0.3, "value"), (0.8, "coverage"), (1.0, "popularity")]
    query = Query(295, include_seen=include_seen)
    rows_for = each_ranker.sweep(query, settings)
    for person in Person(), person_of(1), person_of(2):
        for rows, (alpha, weights) in zip(rows_for(each_ranker, person), settings, strict=True):
            alone = each_ranker.rank(person, replace(query, alpha=alpha, weights=weights))
            assert rows[rows >= 0].tolist() == alone.rows.tolist()


def test_pages_join_up_across_the_end_of_the_shortlist(each_ranker):
    person, whole = person_of(4), each_ranker.rank(person_of(4), Query(k=210))
    pages = [each_ranker.rank(person, Query(k=30, offset=at)).rows for at in range(0, 210, 30)]
    assert np.concatenate(pages).tolist() == whole.rows.tolist()
    assert (np.diff(whole.scores) <= 0).all()


def test_the_fast_logarithm_is_the_plain_one():
    for value in np.float32([0, 1e-4, 0.41, 0.42, 1, 7, 1e6]):
        assert log1p(value) == pytest.approx(np.log1p(float(value)), abs=2e-6)


@pytest.mark.parametrize("weights", ["popularity", "coverage", "value", "mine"])
def test_alpha_leads_from_relevance_to_the_weights(ranker, weights):
    def ranked(alpha):
        return ranker.rank(person_liking([3], row=0), Query(400, alpha, weights))

    values = ranker.weights[weights]["rank"].values
    assert (np.diff(ranked(0).relevance) <= 0).all()
    by_weight = ranked(1)
    rows, relevance = by_weight.rows, by_weight.relevance
    steps = np.diff(values[rows])
    assert (steps <= 0).all() and (np.diff(relevance)[steps == 0] <= 0).all()
    pushed = [values[ranked(a / 10).rows[:20]].mean() for a in range(11)]
    assert (np.diff(pushed) >= -1e-6).all() and pushed[-1] > pushed[0]


def test_of_two_equally_relevant_items_the_rarer_rises_and_ties_go_by_item():
    zeros = np.zeros(2, np.float32)
    model = replace(
        random_model(items=2, users=2),
        embeddings=Embeddings(np.ones((2, 16), np.float32), np.ones((2, 16), np.float32), zeros),
        neighbours=Links.none(),
        offsets=zeros,
        popularity=np.array([100, 10]),
        segments=np.int8([0, 1]),
    )
    ranker, person = Ranker(ItemIndex(model)), person_liking([0], row=0)
    for scale in "rank", "raw":
        queries = [Query(alpha=a, scale=scale, include_seen=True) for a in (0, 0.01, 0.5, 1)]
        assert [ranker.rank(person, query).rows[0] for query in queries] == [0, 1, 1, 1]


def test_a_stranger_gets_popular_items_which_obey_alpha(ranker):
    plain, *pushed = (ranker.rank(Person(), Query(alpha=a)) for a in (0, 0.25, 0.5, 0.75))
    popularity = ranker.index.popularity
    assert plain.source == "popular"
    assert (popularity[plain.rows] == np.sort(popularity[ranker.index.available])[:-11:-1]).all()
    assert (np.diff([popularity[each.rows].mean() for each in (plain, *pushed)]) < 0).all()


def test_the_most_liked_list_follows_each_vote():
    ranker = ranker_of(random_model())
    last = ranker.rank(Person(), Query(300)).rows[-1:]
    ranker.trends.count(Votes(last.repeat(200), np.full(200, NOW), np.ones(200, np.int8)), NOW)
    assert ranker.rank(Person(), Query(1)).rows == last


@pytest.mark.parametrize("timed", [False, True])
def test_a_like_of_an_item_that_we_know_nothing_about_gives_the_popular_list(timed):
    ranker = ranker_of(random_model(timed=timed), {"fresh": Item("Just added")})
    ranking = ranker.rank(ranker.with_session(Person(), ["fresh"]), Query(similar=True))
    assert ranking.source == "popular"
    assert ranking.rows.tolist() == ranker.rank(Person(), Query(exclude=["fresh"])).rows.tolist()


def test_distant_items_and_dead_stock_get_no_push_unless_marked_available():
    model = random_model()
    rarest = np.argsort(np.where(model.popularity < 5, 999, model.popularity))[:2]
    stale = np.isin(np.arange(300), [*rarest, model.popularity.argmax()])
    catalogue = {model.item_ids[rarest[1]]: Item(available=True)}
    weights = ranker_of(replace(model, stale=stale), catalogue).weights["popularity"]["rank"].values
    assert weights[rarest[0]] == 0.5 and weights[rarest[1]] > 0.9
    assert weights[model.popularity.argmax()] < 0.1
    assert set(weights[(model.popularity > 1) & (model.popularity < 5)]) == {0.5}


@pytest.mark.parametrize("scale", ["rank", "raw"])
@pytest.mark.parametrize("weights", ["popularity", "coverage", "value"])
def test_an_item_known_only_from_a_stray_event_gets_no_push(weights, scale):
    values = ranker_of(random_model(), CATALOGUE | {"typo": Item()}).weights[weights][scale].values
    assert values[-1] == values.min()


def test_an_updated_index_gives_the_lists_of_a_new_one(each_ranker):
    edits = {"i7": Item("w3 v3", ("c1", "extra"), 99.0), "i8": Item(available=False)}
    edits |= {"i302": Item("w5"), "another": Item("w3 v4", ("extra",)), "bare": Item()}
    before = each_ranker.rank(person_of(1), Query(k=400))
    updated, fresh = (
        each_ranker.index.updated(edits),
        ItemIndex(each_ranker.model, CATALOGUE | edits),
    )
    for query in Query(400), Query(400, 0.5, "value"), Query(categories=["extra", "c1"], k=400):
        one, other = (Ranker(index).rank(person_of(1), query) for index in (updated, fresh))
        assert one.rows.tolist() == other.rows.tolist() and one.scores == pytest.approx(
            other.scores
        )
    assert each_ranker.rank(person_of(1), Query(k=400)).scores.tolist() == before.scores.tolist()


@pytest.mark.parametrize("options", [{"k": 0}, {"alpha": float("nan")}, {"weights": "nobody's"}])
def test_a_bad_query_is_refused(ranker, options):
    with pytest.raises(BadInput):
        ranker.rank(Person(), Query(**options))


@pytest.fixture(scope="module", params=[False, True])
def long_tailed(request):
    """Its rows are in order of popularity, and its scores fall with that, as a trained model's."""
    model = random_model(30_000, 16, timed=request.param)
    popularity = 30_000 // np.arange(1, 30_001)
    users, items, bias = model.embeddings
    sizes = np.log1p(popularity, dtype=np.float32)
    model = replace(
        model,
        embeddings=Embeddings(users, items * sizes[:, None] / 20, bias / 10 + 3 * sizes),
        offsets=model.offsets / 10,
        popularity=popularity,
        segments=segment_items(popularity, 0.2, 5),
        stale=np.arange(30_000) % 5 == 0,
    )
    return ranker_of(model, priced(model))


def priced(model):
    return {
        item_id: Item(f"w{row % 997}", (f"c{row % 601}",), row % 89)
        for row, item_id in enumerate(model.item_ids)
    }


@settings(max_examples=30)
@given(user=st.integers(0, 39), query=QUERIES)
def test_passing_over_blocks_loses_nothing(long_tailed, user, query):
    person = person_of(user, 30_000)
    ranking, (rows, relevance) = (
        long_tailed.rank(person, query),
        exact_list(long_tailed, person, query),
    )
    assert ranking.relevance == pytest.approx(relevance, abs=1e-3)
    # Among so many, two scores can be too close for float32 to order.
    assert len(set(rows) - set(ranking.rows)) <= len(rows) // 50


def test_a_list_reads_few_blocks_of_a_long_tailed_catalogue(long_tailed):
    items, person = long_tailed.index.arrays, person_of(2, 30_000, most=6)
    scoring = long_tailed.source(person, Query()).scoring
    search = start_search(items, scoring, person.history, np.empty(0, np.float32))
    # The ceilings are on the linear score, before any net corrects it.
    terms, context = exact_terms(long_tailed, person)
    linear = terms @ (context @ long_tailed.model.scorer.gains)
    tenth_best = np.sort(np.delete(linear, person.history["item"]))[-10]
    assert 0 < np.mean(search.ceilings >= tenth_best) < 0.5


def test_a_restock_gives_the_lists_of_a_new_ranker(long_tailed):
    model, person = long_tailed.model, person_of(4, 30_000)
    catalogue = priced(model)
    ranker = ranker_of(model, catalogue)
    queries = [Query(20, 0.9, name) for name in (*BUILT_IN, "value:2,popularity:1")]
    gone = model.item_ids[ranker.rank(person, queries[0]).rows[0]]
    dearest, revived = model.item_ids[29_000], model.item_ids[5995]
    before = [ranker.rank(person, query).rows.tolist() for query in queries]
    edits = {
        gone: catalogue[gone]._replace(available=False),
        dearest: catalogue[dearest]._replace(value=1000),
        revived: catalogue[revived]._replace(available=True),
    }
    assert all(ranker.index.is_restock(*edit) for edit in edits.items())
    ranker.restock(edits)
    fresh = ranker_of(model, catalogue | edits)
    assert not ranker.outdated and before != [ranker.rank(person, q).rows.tolist() for q in queries]
    for name in BUILT_IN:
        ours, theirs = ranker.weights[name]["rank"], fresh.weights[name]["rank"]
        assert np.abs(ours.values - theirs.values).max() < 0.005
        assert ours.extremes.tolist() == extremes_of(ours.values).tolist()
    for query in queries:
        assert ranker.rank(person, query).scores == pytest.approx(
            fresh.rank(person, query).scores, abs=0.005
        )
    assert ranker.rank(person, Query(1, 1.0, "value")).rows.tolist() == [29_000]

    ranker.restock({i: catalogue[i]._replace(value=0.5) for i in model.item_ids[:20]})
    assert ranker.outdated


NEWCOMERS = {
    "kin": Item("w3 v3 v3 only7", ("c1",), 5.0),
    "bare": Item(),
    "first": Item("Linen throw", ("Soft", "c2"), attributes={"brand": "Acme"}),
    "second": Item("Linen cushion w3", ("soft",), 9.0, attributes={"brand": "ACME"}),
    "gone": Item("w3", available=False),
    **{f"more{n}": Item(f"w3 linen only{n}") for n in range(12)},
}


def test_items_in_spare_rows_give_the_lists_of_a_new_index(each_ranker):
    def at_now(index):
        return Ranker(index, Trends(np.tile(index.popularity, (5, 1)) * 1.0, NOW))

    index = ItemIndex(each_ranker.model, CATALOGUE, spare=20)
    ranker, by_brand = at_now(index), Query(rules=parse_rules(where=["brand:acme"]))
    assert not len(ranker.rank(Person(), by_brand).rows)
    for item_id, item in NEWCOMERS.items():
        assert index.admit(item_id, item) == len(index.item_ids) - 1
        ranker.restock({item_id: item})

    fresh = at_now(ItemIndex(each_ranker.model, CATALOGUE | NEWCOMERS))
    rebuilt, count = at_now(index.updated({})), len(fresh.index)
    assert index.telling[:count].tolist() == fresh.index.telling.tolist()
    for session in ["i7"], ["kin", "i20"], ["first"], ["second", "bare"]:
        person = ranker.with_session(person_of(2), session)
        for query in Query(400), Query(400, categories=["SOFT", "c1"]), by_brand:
            ours, again, theirs = (each.rank(person, query) for each in (ranker, rebuilt, fresh))
            if query is not by_brand:
                assert ours.rows.tolist() == exact_list(ranker, person, query)[0].tolist()
            assert set(ours.rows) == set(theirs.rows) != set()
            assert again.rows.tolist() == theirs.rows.tolist()

    def cosines(each):
        starts, words, weight = each.index.arrays.text.by_item
        matrix = csr_array((weight, words, starts))[:count]
        return (matrix @ matrix.T).toarray()

    # Only the words' rarities differ, which are those of the moment when each item came.
    assert ((cosines(ranker) > 0) == (cosines(fresh) > 0)).all()
    assert np.abs(cosines(ranker) - cosines(fresh)).mean() < 0.002


@pytest.mark.parametrize("title", [" ".join(f"new{n}" for n in range(9)), "w1 " * 3 + "mug"])
def test_an_item_with_no_room_changes_nothing(ranker, title):
    index = ItemIndex(ranker.model, CATALOGUE, spare=2)
    fitted = [index.admit(f"new{n}", Item(f"{title} size{n}")) for n in range(3)]
    assert fitted == ([None] * 3 if "new" in title else [305, 306, None])
    assert index.row_of("new2") is None and len(index.items) == 307 - 2 * ("new" in title)
