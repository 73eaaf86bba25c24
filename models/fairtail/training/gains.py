"""How much embeddings, neighbours and popularity each count in the blended score."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from fairtail.arrays import Doubles, Flags, Floats
from fairtail.data.interactions import Interactions
from fairtail.metrics.accuracy import Outcome
from fairtail.model import Embeddings, Neighbours
from fairtail.ranking.kernels import neighbour_sums
from fairtail.ranking.ranker import Query
from fairtail.training.holdout import VALIDATION_K, users_with_likes
from fairtail.training.sketch import sketch_ranker
from fairtail.training.task import Fit

_DEPTH = 200


class Gains(NamedTuple):
    """score = dot·(u·v) + near·log(1 + 100 n) + popularity·log(1 + likes)"""

    dot: float
    near: float
    popularity: float

    @classmethod
    def usual(cls, embeddings: Embeddings, train: Interactions) -> Self:
        """Where a fit starts, and what data too small to fit on gets."""
        liked = np.einsum("ij,ij->", train.likes @ embeddings.items, embeddings.users)
        return cls(1.5 / max(float(liked) / train.likes.nnz, 0.01), 1.6, -0.2)

    def blend(self, embeddings: Embeddings, neighbours: Neighbours, train: Interactions) -> Fit:
        bias = (self.popularity * np.log1p(train.popularity)).astype(np.float32)
        scaled = Embeddings(embeddings.users * np.float32(self.dot), embeddings.items, bias)
        return Fit(scaled, {}, neighbours._replace(gain=self.near))


def fit_gains(
    embeddings: Embeddings,
    neighbours: Neighbours,
    train: Interactions,
    validation: Interactions,
    most_users: int,
) -> tuple[Gains, float]:
    """The gains under which a softmax over each user's top items best predicts the validation
    likes, and the NDCG that they reach.
    """
    start, users = Gains.usual(embeddings, train), users_with_likes(validation, most_users)
    ranker = sketch_ranker(start.blend(embeddings, neighbours, train), train)
    rows, scores = ranker.rank_known(train, users, Query(_DEPTH, scale="raw"))
    near = np.log1p(
        [
            100 * neighbour_sums(ranker.items, *train.history(user)[:2])[listed]
            for user, listed in zip(users, rows, strict=True)
        ]
    )
    popularity = np.log1p(train.popularity, dtype=np.float32)[rows]
    dot = (scores - start.near * near - start.popularity * popularity) / start.dot
    terms, truth = np.stack([dot, near, popularity]), validation.likes[users]
    absent = np.where(rows < 0, -np.inf, np.float32(0))

    gains = _most_likely(terms, absent, Outcome(rows, truth, _DEPTH).hit, start)
    order = np.argsort(-(np.tensordot(gains, terms, 1) + absent), axis=1)[:, :VALIDATION_K]
    return gains, Outcome(np.take_along_axis(rows, order, 1), truth, VALIDATION_K).ndcg()


def _most_likely(terms: Floats, absent: Floats, hit: Flags, start: Gains) -> Gains:
    useful = hit.any(axis=1)
    terms, absent, hit = terms[:, useful], absent[useful], hit[useful]
    # Each user counts alike, as in the metrics.
    observed = (terms * hit).sum(axis=2) @ (1 / hit.sum(axis=1))
    flat = terms.reshape(len(terms), -1)

    def loss(gains: Doubles) -> tuple[float, Doubles]:
        scores = (gains.astype(np.float32) @ flat).reshape(hit.shape) + absent
        top = scores.max(axis=1, keepdims=True)
        odds = np.exp(scores - top)
        totals = odds.sum(axis=1, keepdims=True)
        value = (top + np.log(totals)).sum(dtype=np.float64) - gains @ observed
        slope = flat @ (odds / totals).ravel() - observed
        drift = gains - start  # A prior as strong as one user, for data with very few hits.
        return value + drift @ drift / 2, slope + drift

    # Both parts keep a say: new items have only a vector, and fresh clicks only neighbours.
    bounds = [(start.dot / 10, None), (start.near / 10, None), (None, None)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    return Gains(*best.x.tolist())
