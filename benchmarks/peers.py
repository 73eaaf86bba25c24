"""What users would pick instead, at the settings that suit it best."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import faiss
import numpy as np
from cornac.data import Dataset
from cornac.models import BPR
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.peer_app import search
from fairtail.compute import cpu_count
from fairtail.model import Embeddings
from fairtail.training.sketch import Validator
from fairtail.training.task import Fit, Task


class AlsSettings(NamedTuple):
    factors: int = 64
    regularization: float = 30.0
    alpha: float = 8.0
    iterations: int = 8


# The best settings that we know of, with no more sweeps than their recall needs.
BEST_ALS = {
    "ml-1m": AlsSettings(128, 78, 7.5, 8),
    "gowalla": AlsSettings(256, 80, 60, 5),
    "tafeng": AlsSettings(64, 80, 30, 5),
    "1m-items": AlsSettings(64, 80, 60, 5),  # Not tuned: as wide as our own model there.
}


def fit_cornac(likes: csr_array) -> Embeddings:
    """Its BPR, at the settings that suit MovieLens-1M."""
    users, items = likes.nonzero()
    maps = ({row: row for row in range(count)} for count in likes.shape)
    data = Dataset(*likes.shape, *maps, (users, items, np.ones(len(users))))
    bpr = BPR(k=64, max_iter=600, learning_rate=0.005, lambda_reg=0.01, num_threads=cpu_count())
    bpr.fit(data)
    return Embeddings(bpr.u_factors, bpr.i_factors, bpr.i_biases)


def as_matrix(likes: csr_array) -> csr_matrix:
    parts = likes.data, likes.indices.astype(np.int32), likes.indptr.astype(np.int32)
    return csr_matrix(parts, likes.shape)


def fit_implicit(likes: csr_array, settings: AlsSettings, seed: int = 0) -> AlternatingLeastSquares:
    with threadpool_limits(1, "blas"):  # As implicit asks.
        als = AlternatingLeastSquares(
            **settings._asdict(), num_threads=cpu_count(), random_state=seed
        )
        als.fit(as_matrix(likes), show_progress=False)
    return als


def faiss_index(als: AlternatingLeastSquares, likes: csr_matrix) -> faiss.Index:
    """Inverted lists, with the fewest probes that find 95% of the exact top 20."""
    vectors = als.item_factors
    index = faiss.index_factory(vectors.shape[1], "IVF1024,Flat", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors)
    index.add(vectors)
    users = np.random.default_rng(0).choice(likes.shape[0], 500, replace=False)
    exact, _ = als.recommend(users, likes[users], N=20)

    def recall() -> float:
        found = (search(index, als.user_factors[u], likes[u].indices, 20)[0] for u in users)
        return np.mean([np.isin(*pair).mean() for pair in zip(exact, found, strict=True)])

    while recall() < 0.95:
        index.nprobe += index.nprobe // 4 + 1
    print(f"faiss finds {recall():.1%} with {index.nprobe} probes.")
    return index


def embeddings_of(als: AlternatingLeastSquares) -> Embeddings:
    bias = np.zeros(len(als.item_factors), np.float32)
    return Embeddings(als.user_factors, als.item_factors, bias)


def tune_implicit(task: Task) -> AlsSettings:
    """Climb validation NDCG, doubling or halving one or both of the penalties, or the width."""
    validator = Validator(task, 10_000)
    ndcg: Callable[[AlsSettings], float] = cache(
        lambda settings: validator.ndcg(
            Fit(embeddings_of(fit_implicit(task.train.likes, settings)), {})
        )
    )
    best = AlsSettings()
    while (better := max([best, *_around(best)], key=ndcg)) != best:
        best = better
    return best


def _around(settings: AlsSettings) -> list[AlsSettings]:
    factors, regularization, alpha, iterations = settings
    moves = [(2, 1, 1), (1, 2, 1), (1, 1, 2), (1, 2, 2)]
    moves += [tuple(1 / factor for factor in move) for move in moves]
    return [
        AlsSettings(int(factors * f), regularization * r, alpha * a, iterations)
        for f, r, a in moves
        if 8 <= factors * f <= 256
    ]
