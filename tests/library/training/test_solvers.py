"""Each solver of the default model against a plain version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from fairtail.data.clock import DAY
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule
from fairtail.settings import TrainSettings
from fairtail.splits.protocols import training_split
from fairtail.training.gamma import exposure_slope
from fairtail.training.sketch import sketch_ranker
from fairtail.training.solvers.als import fit_als
from fairtail.training.solvers.candidates import Candidates
from fairtail.training.solvers.coverage import solve_coverage
from fairtail.training.solvers.gains import Examples
from fairtail.training.solvers.neighbours import NeighbourSolver, find_followers
from fairtail.training.solvers.offsets import fairness_gradient
from fairtail.training.task import Fit, Task
from tests.support.models import interactions_of, random_model
from tests.support.planted import events_of, taste_groups, timed_shop

LIKES = interactions_of(taste_groups(groups=2, items=12, likes=4))


def test_als_ends_where_exact_least_squares_would_not_move():
    users, items, _ = fit_als(LIKES.likes, 4, l2=2.0, confidence=5.0, sweeps=40, seed=0)
    for item, liked in zip(items, LIKES.likes.toarray().T, strict=True):
        weighted = users.T * (1 + 5 * liked)
        exact = np.linalg.solve(weighted @ users + 2 * np.eye(4), weighted @ liked)
        assert item == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("count", [4, 30])
def test_neighbours_are_a_non_negative_ridge_regression_on_the_closest_items(count):
    likes = interactions_of(taste_groups(1, 200, 20, 5) + taste_groups(1, 50, 20, 9, seed=1))
    liked = (likes.likes.toarray() > 0) * 1.0
    gram = liked.T / np.sqrt(liked.sum(axis=1)) @ liked
    mass = gram.diagonal()
    ridge = 3 * np.sqrt(mass * mass.mean()) + 0.1 * mass.mean()
    starts, target, weight = NeighbourSolver(likes, count).solve([0.3, 3.0, 27.0])[1]
    solved = np.zeros_like(gram)
    solved[np.repeat(np.arange(20), np.diff(starts)), target] = weight
    for item in range(20):
        near = [c for c in np.argsort(-gram[item] / np.sqrt(mass)) if c != item][:count]
        root = np.linalg.cholesky(gram[np.ix_(near, near)] + np.diag(ridge[near]))
        expected = np.zeros(20)
        expected[near] = nnls(root.T, np.linalg.solve(root, gram[near, item]))[0]
        assert solved[:, item] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("count", [3, 100])
def test_followers_are_the_largest_of_a_plain_count_of_what_comes_soon_after(count):
    data = Interactions.from_events(timed_shop(users=30, groups=2, items=12), LikeRule())
    ages = (data.now - data.pairs["liked_at"]) / DAY
    worth, pulls = 0.5 ** (ages / np.quantile(ages, 0.7)), np.zeros((data.shape[1],) * 2)
    for one, other in np.argwhere(data.user[:, None] == data.user):
        if 0 < (steps := abs(one - other)) <= 10:
            soon = 0.25 + 0.75 / (1 + abs(ages[one] - ages[other]))
            pull = 0.8 ** (steps - 1) * soon * worth[max(one, other)] * (1 if other > one else 0.4)
            pulls[data.item[one], data.item[other]] += pull
    mass = pulls.sum(axis=1) + 0.3 * pulls.sum(axis=1).mean()
    expected = pulls * mass[:, None] ** -0.6 * mass**-0.4
    starts, target, weight = find_followers(data, count, seed=0)
    for item, line in enumerate(expected):
        found = slice(starts[item], starts[item + 1])
        assert weight[found] == pytest.approx(line[target[found]], rel=1e-4)
        assert sorted(weight[found]) == pytest.approx(sorted(line[line > 0])[-count:], rel=1e-4)


def random_candidates(seed, users=50, items=40, depth=25):
    rng = np.random.default_rng(seed)
    rows = np.argsort(rng.random((users, items)) * np.arange(1, items + 1))[:, :depth]
    rows[0, 3:] = -1
    scores = -np.sort(rng.random((users, depth), np.float32))
    return Candidates(rows.astype(np.int32), scores, rng.random(users, np.float32))


@given(seed=st.integers(0, 999), k=st.integers(1, 30))
def test_the_best_slots_are_those_of_a_full_sort(seed, k):
    candidates = random_candidates(seed)
    pushes = np.random.default_rng(seed).standard_normal(40, np.float32) / 3
    assert (candidates.lists(pushes, k) == candidates.pushed(pushes).rows[:, :k]).all()


def test_coverage_brings_each_promoted_item_into_two_lists_and_pushes_no_other():
    candidates = random_candidates(0, depth=40).pushed(-np.arange(40, dtype=np.float32) / 30)
    promoted = np.arange(40) >= 15
    weights = solve_coverage(candidates, 1.0, promoted)

    def least_shown(pushes):
        lists = candidates._replace(shares=np.ones(50, np.float32)).lists(pushes, 10)
        return np.bincount(lists[lists >= 0], minlength=40)[promoted].min()

    assert least_shown(0 * weights) == 0 and least_shown(weights) >= 2
    assert not weights[~promoted].any()


def test_the_fairness_gradient_matches_finite_differences():
    hits, due = np.random.default_rng(0).uniform(1, 9, (2, 6))

    def unfairness(hits):  # log(1 + DI²), in expectation over Poisson counts.
        return np.log(np.mean((hits**2 + hits) / due**2) / np.mean(hits / due) ** 2)

    slopes = [(unfairness(hits + s) - unfairness(hits - s)) / 2e-5 for s in np.eye(6) * 1e-5]
    assert fairness_gradient(hits, due) == pytest.approx(-hits.sum() * np.array(slopes))


def test_gamma_is_the_slope_of_exposure_and_needs_enough_levels():
    popularity = np.arange(1, 400)
    assert exposure_slope(popularity**1.6, popularity) == pytest.approx(1.6)
    assert exposure_slope(popularity[:10], popularity[:10]) is None


def test_rescored_examples_have_the_terms_that_a_new_search_finds():
    pairs = taste_groups()
    split = training_split(events_of(pairs), interactions_of(pairs), 0)
    task, holdout = Task(split, TrainSettings(), 1.5), split.validation
    rankers = []
    for seed in 0, 1:
        model = random_model(100, users=160, seed=seed)
        fit = Fit(model.embeddings, {}, model.scorer, model.neighbours)
        rankers.append(sketch_ranker(fit, task))
    rescored, fresh = (Examples.of(ranker, [holdout], whole=False) for ranker in rankers)

    def by_item(examples):
        order = np.argsort(examples.rows, axis=1, kind="stable")
        return np.take_along_axis(examples.terms, order[..., None], 1)

    assert not np.allclose(by_item(rescored), by_item(fresh))
    rescored.rescore(rankers[1], holdout)
    assert np.allclose(by_item(rescored), by_item(fresh), atol=1e-5)
