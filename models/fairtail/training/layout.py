"""The order of a model's items, which decides how many blocks a list can pass over unread.

Training has them in order of popularity. In a large catalogue a list can turn more on taste than
on that, so there items with like vectors are put together: see `ranking/score_bounds.py`.
"""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Floats
from fairtail.compute import in_blocks
from fairtail.model import Links, Model

_LEAST_ITEMS = 20_000
_BESTSELLERS = 4096  # They stay in front, since nearly every list reads them.
_ITEMS_PER_CLUSTER, _MOST_CLUSTERS = 256, 1024
_SAMPLE_PER_CLUSTER, _ROUNDS = 40, 6
_LEAST_COSINE = 0.5  # Of a usual item with its cluster's centre. Looser clusters rule nothing out.
_BY_ITEM = (
    *("repeat_rates", "offsets", "coverage_weights"),
    *("popularity", "demand", "segments", "stale"),
)


def by_direction(model: Model) -> Model:
    """Within a cluster, the items keep their order."""
    if len(model.item_ids) < _LEAST_ITEMS:
        return model
    vectors = model.embeddings.items[_BESTSELLERS:]
    centres = _cluster_centres(vectors)
    cluster = _nearest(vectors, centres)
    cosines = np.einsum("ij,ij->i", _unit(vectors[::10]), centres[cluster[::10]])
    if np.median(cosines) < _LEAST_COSINE:
        return model
    rest = _BESTSELLERS + np.argsort(cluster, kind="stable")
    return replace(reordered(model, np.append(np.arange(_BESTSELLERS), rest)), clustered=True)


def reordered(model: Model, order: Counts) -> Model:
    """`order` has the old row of each new one."""

    def moved(links: Links) -> Links:
        if not len(links.target):
            return links
        matrix = csr_array((links.weight, links.target, links.starts), (len(order), len(order)))
        return Links.of(matrix[order][:, order])

    _, items, bias = model.embeddings
    return replace(
        model,
        item_ids=[model.item_ids[row] for row in order.tolist()],
        embeddings=model.embeddings._replace(items=items[order], bias=bias[order]),
        neighbours=moved(model.neighbours),
        followers=moved(model.followers),
        **{name: getattr(model, name)[order] for name in _BY_ITEM},
    )


def _cluster_centres(vectors: Floats) -> Floats:
    """Spherical k-means on a sample. Like centres come together, as a block may span two."""
    count = min(len(vectors) // _ITEMS_PER_CLUSTER, _MOST_CLUSTERS)
    picks = np.random.default_rng(0).choice(len(vectors), count * _SAMPLE_PER_CLUSTER, False)
    sample = _unit(vectors[picks])
    centres = sample[:count]
    for _ in range(_ROUNDS):
        cells = _nearest(sample, centres), np.arange(len(sample))
        members = csr_array((np.ones(len(sample), np.float32), cells), (count, len(sample)))
        centres = _unit(members @ sample)
    ordered: Floats = centres[leaves_list(linkage(centres, "average"))]
    return ordered


def _nearest(vectors: Floats, centres: Floats) -> Counts:
    def nearest(start: int, stop: int) -> Counts:
        return np.asarray((vectors[start:stop] @ centres.T).argmax(axis=1))

    return np.concatenate(in_blocks(nearest, len(vectors), 1024))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))
