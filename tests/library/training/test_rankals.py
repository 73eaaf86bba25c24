import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from fairtail.training.methods.rankals import Problem

RNG = np.random.default_rng(0)
RATINGS = RNG.integers(1, 6, (12, 9)) * (RNG.random((12, 9)) < 0.5)
USERS, ITEMS = RNG.standard_normal((12, 3)), RNG.standard_normal((9, 3))
PROBLEM = Problem(csr_array(RATINGS.astype(float)), ridge=0)


def gradients(users, items):
    """Of the objective, written out over every user and every two items."""
    users, items = (torch.tensor(part, requires_grad=True) for part in (users, items))
    error, rated = users @ items.T - torch.tensor(RATINGS), torch.tensor(RATINGS > 0)
    squares = (error[:, :, None] - error[:, None, :]).square()
    return torch.autograd.grad((rated[:, :, None] * rated.sum(0) * squares).sum(), (users, items))


def test_the_user_step_is_exact():
    assert gradients(PROBLEM.best_users(ITEMS), ITEMS)[0].abs().max() < 1e-8


def test_the_item_step_settles_where_the_gradient_is_zero():
    items = ITEMS
    for _ in range(300):
        items = PROBLEM.best_items(USERS, items)
    assert gradients(USERS, items)[1].numpy() == pytest.approx(0, abs=1e-6)
