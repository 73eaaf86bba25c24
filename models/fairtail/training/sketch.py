"""A fit as a model that can rank its own users, with none of the finishing work."""

import numpy as np

from fairtail.data.interactions import Interactions
from fairtail.model import Embeddings, Model, Neighbours
from fairtail.ranking.kernels import RECENT_LIKES
from fairtail.ranking.ranker import Ranker
from fairtail.training.task import Fit


def sketch_model(fit: Fit, train: Interactions) -> Model:
    embeddings = Embeddings(*(np.ascontiguousarray(part, np.float32) for part in fit.embeddings))
    embeddings.require_finite()
    items, width = embeddings.items.shape
    zeros = np.zeros(items, np.float32)
    return Model(
        user_ids=list(train.user_ids),
        item_ids=list(train.item_ids),
        embeddings=embeddings,
        neighbours=fit.neighbours or Neighbours.none(items),
        offsets=zeros if fit.offsets is None else fit.offsets,
        usual_likes=_usual_likes(train),
        session_map=np.eye(width, dtype=np.float32),
        popular_taste=np.zeros(width, np.float32),
        score_gap=1.0,
        coverage_weights=zeros,
        popularity=train.popularity,
        segments=np.zeros(items, np.int8),
        stale=np.zeros(items, np.bool_),
        gamma=1.0,
        min_likes=2,
        rule=train.rule,
    )


def _usual_likes(train: Interactions) -> float:
    """A mean in which keen users, who make most of the hits, count for more."""
    likes = np.diff(train.likes.indptr)
    return float(np.average(likes.clip(max=RECENT_LIKES) ** 0.5, weights=likes**0.5) ** 2)


def sketch_ranker(fit: Fit, train: Interactions) -> Ranker:
    return Ranker(sketch_model(fit, train))
