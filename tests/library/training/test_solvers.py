"""Each solver of the default model against a plain version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from fairtail.training.als import fit_als
from fairtail.training.candidates import Candidates
from fairtail.training.coverage import solve_coverage
from fairtail.training.gamma import exposure_slope
from fairtail.training.neighbours import NeighbourSolver
from fairtail.training.offsets import fairness_gradient
from tests.support.models import interactions_of
from tests.support.planted import taste_groups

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
    liked = likes.likes.toarray()
    gram = liked.T / np.sqrt(liked.sum(axis=1)) @ liked
    mass = gram.diagonal()
    ridge = 3 * np.sqrt(mass * mass.mean()) + 0.1 * mass.mean()
    starts, target, weight, _ = NeighbourSolver(likes, count).solve(3.0)
    solved = np.zeros_like(gram)
    solved[np.repeat(np.arange(20), np.diff(starts)), target] = weight
    for item in range(20):
        near = [c for c in np.argsort(-gram[item] / np.sqrt(mass)) if c != item][:count]
        root = np.linalg.cholesky(gram[np.ix_(near, near)] + np.diag(ridge[near]))
        expected = np.zeros(20)
        expected[near] = nnls(root.T, np.linalg.solve(root, gram[near, item]))[0]
        assert solved[:, item] == pytest.approx(expected, abs=1e-3)


def random_candidates(seed, users=50, items=40, depth=25):
    rng = np.random.default_rng(seed)
    rows = np.argsort(rng.random((users, items)) * np.arange(1, items + 1))[:, :depth]
    rows[0, 3:] = -1
    scores = -np.sort(rng.random((users, depth), np.float32))
    return Candidates(
        np.arange(users), rows.astype(np.int32), scores, rng.random(users, np.float32)
    )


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
        lists = candidates.lists(pushes, 10)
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
