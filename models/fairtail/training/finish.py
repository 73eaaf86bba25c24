"""From any method's fit to a model that is ready to serve."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Flags, Floats
from fairtail.data.events import NO_TIME
from fairtail.data.interactions import Interactions
from fairtail.data.segments import TAIL, segment_items
from fairtail.model import Embeddings, Model
from fairtail.ranking.ranker import GAP_DEPTH, Query, Ranker
from fairtail.settings import TrainSettings
from fairtail.training.candidates import find_candidates
from fairtail.training.coverage import solve_coverage
from fairtail.training.holdout import users_with_likes
from fairtail.training.sketch import sketch_ranker
from fairtail.training.task import Fit

_GAP_USERS = 1000
_SESSION_LIKES = 5
_SESSION_EXAMPLES = 30_000
# Both chosen on users held out of five public data sets.
_SESSION_STRETCH = 2.0  # A regression on so few likes shrinks the vector, and mutes it.
_POPULAR_PULL = 0.4


def build_model(fit: Fit, train: Interactions, settings: TrainSettings, gamma: float) -> Model:
    ranker = sketch_ranker(fit, train)
    sketch, gap = ranker.model, _score_gap(ranker, train)
    candidates = fit.candidates or find_candidates(ranker, train, settings.preset)
    segments = segment_items(train.popularity, settings.head_share, settings.min_likes)
    model = replace(
        sketch,
        session_map=_session_map(sketch.embeddings, train, settings.seed),
        popular_taste=_popular_taste(sketch.embeddings, train, gap),
        score_gap=gap,
        coverage_weights=solve_coverage(candidates, gap, segments == TAIL),
        segments=segments,
        stale=_stale_items(train, settings),
        gamma=gamma,
        min_likes=settings.min_likes,
    )
    model.require_finite()
    return model


def _score_gap(ranker: Ranker, train: Interactions) -> float:
    users = users_with_likes(train, _GAP_USERS)
    rows, scores = ranker.rank_known(train, users, Query(GAP_DEPTH, scale="raw"))
    last = (np.count_nonzero(rows >= 0, axis=1) - 1).clip(0)
    return float(np.mean(scores[:, 0] - scores[np.arange(len(users)), last])) or 1.0


def _stale_items(train: Interactions, settings: TrainSettings) -> Flags:
    """An item with an undated like may be as fresh as any, so it is never stale."""
    items, times = train.pairs.item[train.liked], train.pairs.time[train.liked]
    last = np.full(train.shape[1], NO_TIME)
    np.maximum.at(last, items, times)
    stale: Flags = last < train.pairs.time.max() - settings.stale_after.total_seconds() * 1000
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
    return _POPULAR_PULL * gap * _regress(vectors - vectors.mean(axis=0), levels - levels.mean())


def _regress(inputs: Floats, targets: Floats) -> Floats:
    gram = (inputs.T @ inputs).astype(np.float64)
    ridge = 0.01 * np.trace(gram) / max(len(gram), 1) + 1e-12
    solved = np.linalg.solve(gram + ridge * np.eye(len(gram)), inputs.T @ targets)
    return np.ascontiguousarray(solved, np.float32)
