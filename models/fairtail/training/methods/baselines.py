"""Simple methods to compare with: bestsellers, each user's own most bought, and pure chance."""

import numpy as np

from fairtail.model import TREND_TERMS, Embeddings, Scorer
from fairtail.training.sketch import Validator
from fairtail.training.task import Fit, Task

_RANDOM_DIMENSIONS = 32
_USUAL_TREND = TREND_TERMS.index("trend_weeks")


def fit_popular(task: Task) -> Fit:
    bias = np.log1p(task.train.popularity).astype(np.float32)
    return Fit(_no_tastes(task)._replace(bias=bias), {})


def fit_recent(task: Task) -> Fit:
    """Bestsellers, by the half-life that does best on validation."""

    def fit(trend: int) -> Fit:
        return Fit(_no_tastes(task), {"trend": trend}, Scorer.of({TREND_TERMS[trend]: 1}))

    if not task.timed:
        return fit(TREND_TERMS.index("trend_ever"))
    if not task.validation:
        return fit(int(task.tuned.get("trend", _USUAL_TREND)))
    return max(map(fit, range(len(TREND_TERMS))), key=Validator(task).ndcg)


def fit_own(task: Task) -> Fit:
    """What the user has liked most often, if seen items may return. Then recent bestsellers."""
    recent = fit_recent(task)
    own = Scorer.of({"own": 100, "own_count": 1000})
    return recent._replace(scorer=Scorer(recent.scorer.gains + own.gains))


def fit_random(task: Task) -> Fit:
    """Random directions of equal length, so that every item has the same chance with each user."""
    rng = np.random.default_rng(task.settings.seed)
    width = task.settings.dimensions or _RANDOM_DIMENSIONS
    users, items = (rng.standard_normal((rows, width), np.float32) for rows in task.train.shape)
    items /= np.linalg.norm(items, axis=1, keepdims=True)
    return Fit(Embeddings(users, items, np.zeros(len(items), np.float32)), {})


def _no_tastes(task: Task) -> Embeddings:
    users, items = (np.zeros((rows, 1), np.float32) for rows in task.train.shape)
    return Embeddings(users, items, items[:, 0])
