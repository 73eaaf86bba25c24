"""From any method's fit to a model that is ready to serve."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Flags, Floats
from fairtail.data.events import NO_TIME
from fairtail.data.interactions import Interactions
from fairtail.data.segments import TAIL, segment_items
from fairtail.model import Embeddings, Model
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.weights import GAP_DEPTH
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import people_of, users_with_likes
from fairtail.training.sketch import sketch_ranker
from fairtail.training.solvers.candidates import find_audience
from fairtail.training.solvers.coverage import solve_coverage
from fairtail.training.task import Fit, Task

_GAP_USERS = 1000
_LIVING_SHARE = 0.25  # By default, an item with a like among this latest share is not stale.
_SESSION_LIKES = 5
_SESSION_EXAMPLES = 30_000
# Both chosen on users held out of five public data sets.
_SESSION_STRETCH = 2.0  # A regression on so few likes shrinks the vector, and mutes it.
_POPULAR_PULL = 0.4


def build_model(fit: Fit, task: Task) -> Model:
    train, settings, ranker = task.train, task.settings, sketch_ranker(fit, task)
    model, gap = ranker.model, _score_gap(ranker, train)
    audience = fit.audience or find_audience(ranker, train, settings.preset)
    segments = segment_items(train.popularity, settings.head_share, settings.min_likes)
    stale = _stale_items(train, settings)
    promoted = (segments == TAIL) & (~stale | ranker.index.in_stock)
    coverage = solve_coverage(audience.candidates, gap, promoted, moving=model.follows_trends)
    model = replace(model, score_gap=gap, coverage_weights=coverage, segments=segments, stale=stale)
    if model.user_ids:
        model = replace(
            model,
            session_map=_session_map(model.embeddings, train, settings.seed),
            popular_taste=_popular_taste(model.embeddings, train, gap),
        )
    model.require_finite()
    return model


def _score_gap(ranker: Ranker, train: Interactions) -> float:
    users = users_with_likes(train, _GAP_USERS)
    rows, scores = ranker.rank_many(people_of(train, users), Query(GAP_DEPTH, scale="raw"))
    last = (np.count_nonzero(rows >= 0, axis=1) - 1).clip(0)
    return float(np.mean(scores[:, 0] - scores[np.arange(len(users)), last])) or 1.0


def _stale_items(train: Interactions, settings: TrainSettings) -> Flags:
    """An item with an undated like may be as fresh as any, so it is never stale."""
    items, times = train.item[train.liked], train.pairs["liked_at"][train.liked]
    last = np.full(train.shape[1], NO_TIME)
    np.maximum.at(last, items, times)
    since = train.now - settings.stale_after.total_seconds() * 1000
    if "stale_after" not in settings.model_fields_set:
        # On a quiet site, most of a living tail can go that long without a like.
        since = min(since, np.quantile(times, 1 - _LIVING_SHARE, method="lower"))
    stale: Flags = last < since
    stale[items[times == NO_TIME]] = False
    return stale


def _session_map(embeddings: Embeddings, train: Interactions, seed: int) -> Floats:
    """Regress users' vectors on the mean vector of a few of their likes."""
    rng = np.random.default_rng(seed)
    users = users_with_likes(train, _SESSION_EXAMPLES)
    first, likes = train.likes.indptr[users, None], np.diff(train.likes.indptr)[users, None]
    picks = train.likes.indices[first + rng.integers(likes, size=(len(users), _SESSION_LIKES))]
    shares = np.full(picks.size, 1 / _SESSION_LIKES, np.float32)
    bounds = np.arange(0, picks.size + 1, _SESSION_LIKES)
    sessions = csr_array((shares, picks.ravel(), bounds), (len(users), train.shape[1]))
    return _SESSION_STRETCH * _regress(sessions @ embeddings.items, embeddings.users[users])


def _popular_taste(embeddings: Embeddings, train: Interactions, gap: float) -> Floats:
    """In proportion to the gap, since each method has its own scale of scores."""
    step = len(embeddings.items) // _SESSION_EXAMPLES + 1
    vectors, levels = embeddings.items[::step], np.log1p(train.popularity[::step], dtype=np.float32)
    levels -= levels.mean()
    return _POPULAR_PULL * gap * _regress(vectors - vectors.mean(axis=0), levels)


def _regress(inputs: Floats, targets: Floats) -> Floats:
    gram = (inputs.T @ inputs).astype(np.float64)
    ridge = 0.01 * np.trace(gram) / max(len(gram), 1) + 1e-12
    solved = np.linalg.solve(gram + ridge * np.eye(len(gram)), inputs.T @ targets)
    return np.ascontiguousarray(solved, np.float32)
