"""The ranking, computed in the plainest way. Tests and benchmarks hold the ranker to it."""

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Doubles, Rows
from fairtail.data.likes import History
from fairtail.ranking.ranker import Query, Ranker


def exact_scores(ranker: Ranker, user_row: int, history: History) -> Doubles:
    model, items = ranker.model, len(ranker.shelf)
    liked, strength = history.liked[-500:], history.strength[-500:]
    starts, target, weight, gain = model.neighbours
    starts = np.pad(starts, (0, items + 1 - len(starts)), mode="edge")
    links = csr_array((weight, target, starts), (items, items))[liked]
    near = strength * len(liked) / (strength.sum() or 1) @ links / np.sqrt(1 + len(liked))
    taste = model.embeddings.users[user_row]
    newer = ranker.vectors_of(np.arange(len(model.item_ids), items))
    dots = np.concatenate([model.embeddings.items @ taste, newer @ taste])
    offsets = (len(liked) / model.usual_likes) ** 0.25 * ranker.shelf.offsets
    return dots + ranker.items.bias + offsets + gain * np.log1p(100 * near)


def exact_list(ranker: Ranker, user_row: int, history: History, query: Query) -> Rows:
    shelf, scores = ranker.shelf, exact_scores(ranker, user_row, history)
    relevance = scores / (ranker.model.score_gap if query.scale == "rank" else 1)
    mixed = (1 - query.alpha) * relevance + query.alpha * ranker.weights_for(query).astype(float)
    allowed = shelf.available.copy()
    allowed[shelf.rows_of(query.exclude)] = False
    if not query.include_seen:
        allowed[history.seen] = False
    rows = np.flatnonzero(allowed)
    if query.categories:
        rows = np.intersect1d(rows, np.concatenate([shelf.rows_in(c) for c in query.categories]))
    if query.candidates is not None:
        rows = np.intersect1d(rows, shelf.rows_of(query.candidates))
    return rows[np.lexsort((rows, -scores[rows], -mixed[rows]))][query.offset :][: query.k]
