"""A fit as a model that can rank, with none of the finishing work: for searches during training."""

import numpy as np

from fairtail.arrays import Floats
from fairtail.data.interactions import Interactions
from fairtail.model import Embeddings, Model
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import RECENT_LIKES
from fairtail.ranking.ranker import Ranker
from fairtail.training.task import Fit, Task

_VALIDATOR_REQUESTS = 3000
_PRIOR_USERS = 10


def sketch_model(fit: Fit, task: Task) -> Model:
    embeddings = Embeddings(*(np.ascontiguousarray(part, np.float32) for part in fit.embeddings))
    embeddings.require_finite()
    train, (items, width) = task.train, embeddings.items.shape
    zeros, keeps_users = np.zeros(items, np.float32), fit.scorer.uses("taste_trained")
    return Model(
        user_ids=list(train.user_ids) if keeps_users else [],
        item_ids=list(train.item_ids),
        embeddings=embeddings if keeps_users else embeddings._replace(users=embeddings.users[:0]),
        neighbours=fit.neighbours,
        followers=fit.followers,
        repeat_rates=_repeat_rates(train),
        scorer=fit.scorer,
        offsets=zeros if fit.offsets is None else fit.offsets,
        usual_likes=_usual_likes(train),
        session_map=np.eye(width, dtype=np.float32),
        popular_taste=np.zeros(width, np.float32),
        score_gap=1.0,
        coverage_weights=zeros,
        popularity=train.popularity,
        demand=task.demand,
        segments=np.zeros(items, np.int8),
        stale=np.zeros(items, np.bool_),
        counts_fresh_likes=True,
        gamma=task.gamma,
        min_likes=task.settings.min_likes,
        rule=train.rule,
    )


def sketch_ranker(fit: Fit, task: Task) -> Ranker:
    return ranker_of(sketch_model(fit, task), task)


def ranker_of(model: Model, task: Task) -> Ranker:
    """As at the end of the training data. What is in stock today says nothing about then."""
    index = ItemIndex(model, task.catalogue)
    return Ranker(index).at(task.trends, np.ones(len(index), np.bool_))


class Validator:
    """A cheap figure to stop and tune on: NDCG on a fixed sample of the validation part."""

    def __init__(self, task: Task, requests: int = _VALIDATOR_REQUESTS) -> None:
        assert task.validation
        self._task, self._sample = task, task.validation.sample(requests)

    def ndcg(self, fit: Fit) -> float:
        return self._sample.judge(sketch_ranker(fit, self._task)).ndcg()


def _usual_likes(train: Interactions) -> float:
    """A mean in which keen users, who make most of the hits, count for more."""
    likes = train.likes_per_user
    return float(np.average(likes.clip(max=RECENT_LIKES) ** 0.5, weights=likes**0.5) ** 2)


def _repeat_rates(train: Interactions) -> Floats:
    """Against the usual rate, to which an item with few users is drawn."""
    again = train.item[train.liked & (train.pairs["count"] > 1)]
    repeaters, usual = (
        np.bincount(again, minlength=train.shape[1]),
        (len(again) + 1) / train.likes.nnz,
    )
    rates = (repeaters / usual + _PRIOR_USERS) / (train.popularity + _PRIOR_USERS)
    return np.asarray(np.log(rates), np.float32)
