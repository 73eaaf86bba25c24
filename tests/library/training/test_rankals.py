import numpy as np
import torch
from scipy.sparse import csr_array

from fairtail.training.methods.rankals import Problem

RNG = np.random.default_rng(0)
RATINGS = RNG.integers(1, 6, (12, 9)) * (RNG.random((12, 9)) < 0.5)
USERS, ITEMS = RNG.standard_normal((12, 3)), RNG.standard_normal((9, 3))
PROBLEM = Problem(csr_array(RATINGS.astype(float)), ridge=0)
SUPPORT = torch.tensor((RATINGS > 0).sum(axis=0) / np.count_nonzero(RATINGS))


def objective(liked_scores, other_scores):
    """Written out over every user and every two items."""
    liked, other = (scores - torch.tensor(RATINGS) for scores in (liked_scores, other_scores))
    squares = (liked[:, :, None] - other[:, None, :]).square()
    return (torch.tensor(RATINGS > 0)[:, :, None] * SUPPORT * squares).sum()


def test_the_user_step_is_exact():
    users = torch.tensor(PROBLEM.best_users(ITEMS), requires_grad=True)
    scores = users @ torch.tensor(ITEMS).T
    objective(scores, scores).backward()
    assert users.grad.abs().max() < 1e-8


def test_the_item_step_also_draws_unrated_items_to_each_users_mean_score():
    items = torch.tensor(PROBLEM.best_items(USERS, ITEMS), requires_grad=True)
    old, new = torch.tensor(USERS @ ITEMS.T), torch.tensor(USERS) @ items.T
    pull = (new - old @ SUPPORT[:, None])[torch.tensor(RATINGS == 0)].square().sum()
    (objective(new, old) + objective(old, new) + pull).backward()
    assert items.grad.abs().max() < 1e-8
