"""How much embeddings, neighbours and popularity each count in the blended score."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from fairtail.arrays import Doubles, Flags, Floats
from fairtail.data.interactions import Interactions
from fairtail.metrics.accuracy import Outcome
from fairtail.model import Embeddings, Neighbours
from fairtail.ranking.kernels import neighbour_sums
from fairtail.ranking.ranker import Query
from fairtail.training.holdout import users_with_likes
from fairtail.training.sketch import sketch_ranker
from fairtail.training.task import Fit

_PRIOR_WEIGHT = 1.0  # Against the summed log likelihood, so it matters only on little data.


class Gains(NamedTuple):
    """score = dot·(u·v) + log_near·log(1 + 100 n) + near·n + popularity·log(1 + likes)"""

    dot: float
    log_near: float
    near: float
    popularity: float

    def blend(self, embeddings: Embeddings, neighbours: Neighbours, train: Interactions) -> Fit:
        users, items, bias = embeddings
        bias = self.dot * bias + self.popularity * np.log1p(train.popularity)
        scaled = Embeddings(users * np.float32(self.dot), items, bias.astype(np.float32))
        gained = neighbours._replace(log_gain=float(self.log_near), linear_gain=float(self.near))
        return Fit(scaled, {}, gained)


def fit_gains(
    embeddings: Embeddings,
    neighbours: Neighbours,
    train: Interactions,
    validation: Interactions,
    start: Gains,
    most_users: int,
    depth: int,
) -> tuple[Gains, float]:
    """The gains under which a softmax over each user's top items best predicts the validation
    likes, and the share of those likes that lie among the top items at all.
    """
    users = users_with_likes(validation, most_users)
    ranker = sketch_ranker(start.blend(embeddings, neighbours, train), train)
    rows = ranker.rank_known(train, users, Query(k=depth)).rows
    terms = np.zeros((len(Gains._fields), *rows.shape), np.float32)
    for line, (user, listed) in enumerate(zip(users, rows, strict=True)):
        terms[0, line] = embeddings.items[listed] @ embeddings.users[user] + embeddings.bias[listed]
        terms[2, line] = neighbour_sums(ranker.items, *train.history(user)[:2])[listed]
    terms[1] = np.log1p(100 * terms[2])
    terms[3] = np.log1p(train.popularity)[rows]
    outcome = Outcome(rows, validation.likes[users], depth)
    hit = outcome.hit
    return _most_likely(terms, rows >= 0, hit, start), float(hit.sum() / outcome.truth.nnz)


def _most_likely(terms: Floats, present: Flags, hit: Flags, start: Gains) -> Gains:
    useful = hit.any(axis=1)
    if not useful.any():
        return start
    terms, present, hit = terms[:, useful], present[useful], hit[useful]
    # Each user counts alike, as in the metrics.
    observed = (terms * hit).sum(axis=2) @ (1 / hit.sum(axis=1))
    absent = np.where(present, np.float32(0), -np.inf)
    flat = terms.reshape(len(terms), -1)

    def loss(gains: Doubles) -> tuple[float, Doubles]:
        scores = (gains.astype(np.float32) @ flat).reshape(hit.shape) + absent
        top = scores.max(axis=1, keepdims=True)
        odds = np.exp(scores - top)
        totals = odds.sum(axis=1, keepdims=True)
        drift = gains - start
        value = (top + np.log(totals)).sum(dtype=np.float64) - gains @ observed
        slope = flat @ (odds / totals).ravel() - observed
        return value + _PRIOR_WEIGHT * drift @ drift / 2, slope + _PRIOR_WEIGHT * drift

    # Both parts keep a say, so that a fresh click always lifts its neighbours.
    bounds = [(start.dot / 20, None), (start.log_near / 20, None), (0, None), (None, None)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    return Gains(*best.x.tolist())
