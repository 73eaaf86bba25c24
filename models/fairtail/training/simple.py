"""The two extremes to compare with: the same bestsellers for everyone, and pure chance."""

import numpy as np

from fairtail.model import Embeddings
from fairtail.training.task import Fit, Task

_RANDOM_DIMENSIONS = 32


def fit_popular(task: Task) -> Fit:
    users, items = (np.zeros((rows, 1), np.float32) for rows in task.train.shape)
    return Fit(Embeddings(users, items, np.log1p(task.train.popularity).astype(np.float32)), {})


def fit_random(task: Task) -> Fit:
    """Random directions of equal length, so that every item has the same chance with each user."""
    rng = np.random.default_rng(task.settings.seed)
    width = task.settings.dimensions or _RANDOM_DIMENSIONS
    users, items = (rng.standard_normal((rows, width), np.float32) for rows in task.train.shape)
    items /= np.linalg.norm(items, axis=1, keepdims=True)
    return Fit(Embeddings(users, items, np.zeros(len(items), np.float32)), {})
