"""The arrays that the ranking kernels read."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Floats, Rows
from fairtail.model import Model, Neighbours
from fairtail.ranking.shelf import Shelf
from fairtail.ranking.signatures import Words, planes_for, signatures_of
from fairtail.ranking.weights import mid_ranks


class Items(NamedTuple):
    """The model's items come first. Newer ones share a vector for each set of categories."""

    vectors: Floats
    newer_vectors: Floats
    newer_vector_of: Rows
    planes: Floats
    signatures: Words  # This and the next three cover the newer items too.
    norm: Floats
    bias: Floats
    offsets: Floats
    usual_likes: float
    starts: Counts  # From here on, the fields of `Neighbours`.
    target: Rows
    weight: Floats
    gain: float


class Mix(NamedTuple):
    """An item's final score is `relevance_share * score + alpha * weights[item]`."""

    relevance_share: float
    alpha: float
    weights: Floats


def personal_items(model: Model, shelf: Shelf) -> Items:
    vectors, bias, vector_of = shelf.newer_embeddings
    return Items(
        model.embeddings.items,
        vectors,
        vector_of,
        planes_for(vectors.shape[1]),
        np.ascontiguousarray(
            np.hstack([model.item_signatures, signatures_of(vectors)[:, vector_of]])
        ),
        np.concatenate([model.item_norms, np.linalg.norm(vectors, axis=1)[vector_of]]),
        np.concatenate([model.embeddings.bias, bias[vector_of]]),
        shelf.offsets,
        model.usual_likes,
        *model.neighbours,
    )


def popular_items(shelf: Shelf) -> tuple[Items, Items]:
    """The fallback is a model too: one of no width, with log popularity as its bias.

    Against popularity's own weights, that would hold the bestsellers and then let go all at once.
    So the second has the same order on a parabola, whose peak slides to the tail as alpha rises.
    """
    bias = np.log1p(shelf.popularity).astype(np.float32)
    rarity = mid_ranks(-shelf.popularity.astype(np.float64), shelf.popularity)
    vectors, none = np.empty((len(bias), 0), np.float32), Neighbours.none(len(bias))
    planes, signatures, zeros = planes_for(0), signatures_of(vectors), np.zeros_like(bias)
    items = Items(vectors, vectors, none.target, planes, signatures, zeros, bias, zeros, 1.0, *none)
    return items, items._replace(bias=3 * (1 - rarity**2))
