"""Holding likes out, and judging lists against them."""

import numpy as np

from fairtail.arrays import Rows
from fairtail.data.interactions import Interactions
from fairtail.metrics.accuracy import Outcome
from fairtail.model import Embeddings
from fairtail.ranking.ranker import Query, Ranker
from fairtail.training.sketch import sketch_ranker
from fairtail.training.task import Fit

VALIDATION_K = 20
_USUAL_ITEMS = 50_000
_LEAST_SAMPLE = 1000


def split_by_user(
    interactions: Interactions, share: float, rng: np.random.Generator
) -> tuple[Interactions, Interactions]:
    """Hold out about `share` of the likes at random. Everyone keeps at least one."""
    likes = np.flatnonzero(interactions.liked)
    draws = rng.random(len(likes))
    highest = np.zeros(interactions.shape[0])
    np.maximum.at(highest, interactions.user[likes], draws)
    held = np.zeros(len(interactions.liked), np.bool_)
    held[likes] = (draws < share) & (draws < highest[interactions.user[likes]])
    return interactions.select(~held), interactions.select(held)


def users_with_likes(interactions: Interactions, most: int | None = None) -> Rows:
    """All of them, or a fixed sample of `most`: fewer if a huge catalogue makes lists dear."""
    users = np.flatnonzero(np.diff(interactions.likes.indptr)).astype(np.int32)
    if most is None:
        return users
    most = min(most, max(most * _USUAL_ITEMS // interactions.shape[1], _LEAST_SAMPLE))
    if len(users) <= most:
        return users
    return np.sort(np.random.default_rng(0).choice(users, most, replace=False))


def judge(
    ranker: Ranker,
    known: Interactions,
    held_out: Interactions,
    query: Query,
    most_users: int | None = None,
) -> Outcome:
    """Rank for the users who have held-out likes, given what is `known` about them."""
    users = users_with_likes(held_out, most_users)
    return Outcome(ranker.rank_known(known, users, query).rows, held_out.likes[users], query.k)


class Validator:
    """A cheap figure to stop and tune on: NDCG on a fixed sample of users."""

    def __init__(self, train: Interactions, validation: Interactions, users: int = 3000) -> None:
        self._train = train
        self._users = users_with_likes(validation, users)
        self._truth = validation.likes[self._users]

    def ndcg(self, embeddings: Embeddings) -> float:
        fit, query = Fit(embeddings, {}), Query(k=VALIDATION_K)
        lists = sketch_ranker(fit, self._train).rank_known(self._train, self._users, query)
        return Outcome(lists.rows, self._truth, query.k).ndcg()
