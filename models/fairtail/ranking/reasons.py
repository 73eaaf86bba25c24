"""Why each item is in a list."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.data.likes import History
from fairtail.data.segments import SEGMENT_NAMES
from fairtail.ranking.kernels import RECENT_LIKES, neighbour_links
from fairtail.ranking.ranker import Query, Ranker, Ranking

MOST_CAUSES = 3


class Reason(NamedTuple):
    title: str | None
    relevance: float
    weight: float
    popularity: int
    segment: str
    because: list[str]  # Ids of the liked items that did most to raise this one.


def explain(ranker: Ranker, ranking: Ranking, history: History, query: Query) -> list[Reason]:
    shelf, weights = ranker.shelf, ranker.weights_for(query)
    liked = history.liked[-RECENT_LIKES:]
    pulls = _pulls(ranker, liked, ranking.rows) * history.strength[-RECENT_LIKES:]
    strongest = np.argsort(-pulls, axis=1, kind="stable")[:, :MOST_CAUSES]
    return [
        Reason(
            title=shelf.items[row].title,
            relevance=float(relevance),
            weight=float(weights[row]),
            popularity=int(shelf.popularity[row]),
            segment=SEGMENT_NAMES[shelf.segments[row]],
            because=[shelf.item_ids[liked[cause]] for cause in causes if pull[cause] > 0],
        )
        for row, relevance, pull, causes in zip(
            ranking.rows, ranking.relevance, pulls, strongest, strict=True
        )
    ]


def _pulls(ranker: Ranker, liked: Rows, listed: Rows) -> Floats:
    """Listed by liked items: the neighbour weights or, for an item with none, the dot products."""
    pulls = neighbour_links(ranker.items, liked, listed)
    if (unlinked := ~pulls.any(axis=1)).any():
        pulls[unlinked] = ranker.vectors_of(listed[unlinked]) @ ranker.vectors_of(liked).T
    return pulls
