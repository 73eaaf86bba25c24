"""Requests whose right answers are known, and the split of the data that they come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Flags, Rows
from fairtail.compute import cpu_count, in_blocks
from fairtail.data.interactions import Interactions
from fairtail.data.trends import Trends, Votes
from fairtail.metrics.accuracy import Outcome
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Lists, Query, Ranker
from fairtail.report import SplitKind

_USUAL_ITEMS = 50_000
_LEAST_SAMPLE = 1000


class Timeline(NamedTuple):
    """What happened after training, so that each request can see the shop as it was then."""

    start: Trends
    votes: Votes
    first_seen: Counts  # The time of each item's first event.


class Request(NamedTuple):
    user: int
    person: Person
    # In a replay: the time of the request, that of the event before it, and the votes so far.
    time: int = 0
    now: int = 0
    votes: int = 0


@dataclass(frozen=True)
class Holdout:
    """`truth` has a line for each request, and a like in every line."""

    requests: Sequence[Request]  # In order of time.
    truth: csr_array
    k: int
    timeline: Timeline | None = None
    include_seen: bool = False

    @classmethod
    def of_users(cls, known: Interactions, held_out: Interactions, k: int) -> Self:
        """One request for each user with held-out likes, from what is `known` about them."""
        users = np.flatnonzero(held_out.likes_per_user)
        requests = list(map(Request, users.tolist(), people_of(known, users), strict=True))
        return cls(requests, held_out.likes[users], k)

    def __len__(self) -> int:
        return len(self.requests)

    @property
    def users(self) -> Counts:
        return np.array([request.user for request in self.requests], np.int64)

    @property
    def strangers(self) -> int:
        """How many of the requests are by someone with no like yet."""
        return sum(not request.person.history["strength"].any() for request in self.requests)

    def select(self, lines: Counts) -> Self:
        requests = [self.requests[line] for line in lines]
        return replace(self, requests=requests, truth=self.truth[lines])

    def sample(self, most: int) -> Self:
        return self.select(sample_of(np.arange(len(self)), most, self.truth.shape[1]))

    def each[R](self, ranker: Ranker, work: Callable[[Ranker, int], R]) -> list[R]:
        """Call `work` with each line, and the ranker as it would be at that request."""

        def walk(start: int, stop: int) -> list[R]:
            if self.timeline is None:
                return [work(ranker, line) for line in range(start, stop)]
            trends, votes, first_seen = self.timeline
            trends, counted, results = trends.take(np.arange(len(first_seen))), 0, []
            for line in range(start, stop):
                request = self.requests[line]
                if line == start or request.time != self.requests[line - 1].time:
                    trends.count(votes.between(counted, request.votes), request.now)
                    counted = request.votes
                    then = ranker.at(trends, ranker.available & (first_seen < request.time))
                results.append(work(then, line))
            return results

        blocks = in_blocks(walk, len(self), len(self) // cpu_count() + 1)
        return [result for block in blocks for result in block]

    def lists(self, ranker: Ranker, query: Query) -> Lists:
        query = replace(query, include_seen=self.include_seen)
        if self.timeline is None:
            return ranker.rank_many([request.person for request in self.requests], query)
        rankings = self.each(
            ranker, lambda then, line: then.rank(self.requests[line].person, query)
        )
        return Lists.of(rankings, min(query.k, len(ranker.index)))

    def judge(self, ranker: Ranker, query: Query | None = None) -> Outcome:
        query = query or Query(self.k)
        return Outcome(self.lists(ranker, query).rows, self.truth, query.k)

    def judge_each(
        self, ranker: Ranker, k: int, settings: Sequence[tuple[float, str]]
    ) -> list[Outcome]:
        """`judge` at each of these alphas and weights, in far less time than one by one."""
        rows_for = ranker.sweep(Query(k, include_seen=self.include_seen), settings)
        rows = self.each(ranker, lambda then, line: rows_for(then, self.requests[line].person))
        return [Outcome(lists, self.truth, k) for lists in np.stack(rows, axis=1)]


@dataclass(frozen=True)
class Split:
    """For training and evaluation alike. All the parts are under the same rows."""

    kind: SplitKind
    train: Interactions
    validation: Holdout | None  # None if there is too little to hold out.
    refit_on: Interactions | None = None  # The tuned method trains again on this.
    repeats: Holdout | None = None  # The validation with `include_seen`, if users do repeat.
    test: Holdout | None = None
    parts: Mapping[str, Interactions] = field(default_factory=dict)  # By name, for an evaluation.

    @property
    def tested(self) -> Holdout:
        assert self.test, "Only an evaluation's split has a test part."
        return self.test


def split_by_user(
    data: Interactions, share: float, rng: np.random.Generator
) -> tuple[Interactions, Interactions]:
    """Hold out about `share` of the likes at random. Everyone keeps at least one."""
    likes = np.flatnonzero(data.liked)
    draws = rng.random(len(likes))
    highest = np.zeros(data.shape[0])
    np.maximum.at(highest, data.user[likes], draws)
    held: Flags = np.zeros(len(data.liked), np.bool_)
    held[likes] = (draws < share) & (draws < highest[data.user[likes]])
    return data.select(~held), data.select(held)


def people_of(data: Interactions, users: Counts) -> list[Person]:
    """Users of the data that a model was trained on."""
    trained = (data.likes_per_user[users] > 0).tolist()
    lines = zip(users.tolist(), trained, strict=True)
    return [Person(data.history(user), user if known else None) for user, known in lines]


def users_with_likes(data: Interactions, most: int) -> Counts:
    return sample_of(np.flatnonzero(data.likes_per_user), most, data.shape[1])


def sample_of(lines: Counts, most: int, items: int) -> Counts:
    """All of them, or a fixed sample of `most`: fewer if a huge catalogue makes lists dear."""
    most = min(most, max(most * _USUAL_ITEMS // items, _LEAST_SAMPLE))
    if len(lines) <= most:
        return lines
    return np.sort(np.random.default_rng(0).choice(lines, most, replace=False))


def shuffled_places(group: Rows | Counts, rng: np.random.Generator) -> Counts:
    """Each entry's place, from 0, in a random order of its group.

    >>> sorted(shuffled_places(np.array([7, 3, 7, 7]), np.random.default_rng(0)).tolist())
    [0, 0, 1, 2]
    """
    order = np.lexsort((rng.random(len(group)), group))
    places = np.empty(len(group), np.int64)
    places[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return places
