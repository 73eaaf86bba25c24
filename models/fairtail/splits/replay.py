"""Splits by time: each request is ranked from the events before it, as a running service would.

A request is a user and an instant at which they liked something. Its truth is all that they liked
then, so a basket is one request.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Flags, Rows
from fairtail.data.clock import HOUR, Clock
from fairtail.data.events import NO_TIME, Events
from fairtail.data.histories import Histories
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule
from fairtail.data.trends import Trends, Votes
from fairtail.ranking.profile import Person
from fairtail.splits.holdout import Holdout, Request, Split, Timeline, sample_of, shuffled_places

K = 10
REQUESTS_PER_USER = 10
MOST_REQUESTS = 12_000
_LEAST_REPEATS = 0.03
_LARGEST_BASKET = 5


@dataclass(frozen=True)
class Log:
    """Events to replay. Masks over them say which were trained on, and which are asked for."""

    events: Events
    rule: LikeRule

    @cached_property
    def time(self) -> Counts:
        return Clock().read(self.events.time)

    @cached_property
    def likes(self) -> Flags:
        return self.rule.read_events(self.events).likes

    def before(self, share: float) -> Flags:
        """The events strictly before this quantile of time. Undated ones are the oldest."""
        at = int(share * len(self.time))
        earlier: Flags = self.time < np.partition(self.time, at)[at]
        return earlier

    def before_latest_likes(self, share: float) -> Flags:
        """The events before the latest `share` of the likes.

        The keenest users count for no more than the rest, so that a crawler or one huge order
        cannot fill that share, and neither can a batch of refunds.
        """
        users, times = self.events.user[self.likes], self.time[self.likes]
        if not len(times):
            return self.before(1 - share)
        counts = np.bincount(users)
        most = np.quantile(counts[counts > 0], 0.99, method="lower")
        weights = (most / counts[users]).clip(max=1)
        cut = np.quantile(times, 1 - share, weights=weights, method="inverted_cdf")
        earlier: Flags = self.time < cut
        return earlier

    def interactions(self, which: Flags) -> Interactions:
        return Interactions.from_events(self.events.select(which), self.rule, self.time[which])

    def split(self, trained: Flags, asked: Flags, seed: int) -> Split:
        train = self.interactions(trained)
        repeats = self.replay(train, trained, asked, seed)
        new = without_repeats(repeats)
        repeated = new.truth.nnz < (1 - _LEAST_REPEATS) * repeats.truth.nnz
        # Where nearly everything is a repeat, lists of new items are too few to go by.
        validation = new if 10 * len(new) > len(repeats) else repeats
        return Split("time", train, validation or None, repeats=repeats if repeated else None)

    def replay(self, train: Interactions, trained: Flags, asked: Flags, seed: int) -> Holdout:
        """A sample of the requests among the `asked` events, with repeats in their truth.

        `train` is made of the `trained` events, which are all earlier.
        """
        chosen, truth = self._requests(asked, seed)
        later = np.flatnonzero(~trained)
        later = later[np.argsort(self.time[later], kind="stable")]
        events, times = self.events.select(later), self.time[later]
        signals, rows = self.rule.read_events(events), np.arange(train.shape[1], dtype=np.int32)
        histories, requests, votes, done = Histories(train), [], [Votes.none()], 0
        for time, user in chosen.tolist():
            part = slice(done, done := int(np.searchsorted(times, time)))
            if part.start < done:
                columns = events.user[part], events.item[part], events.time[part], times[part]
                votes.append(histories.add(*columns, signals.take(part)))
            person = Person(histories.of(user, rows), user if train.likes_per_user[user] else None)
            now = int(times[done - 1]) if done else train.now
            requests.append(Request(user, person, time, now, 2 * done))
        timeline = Timeline(Trends.of(train), Votes.join(votes), self._first_seen)
        return Holdout(requests, truth, K, timeline, include_seen=True)

    def last_out(self, train: Interactions, known: Flags, asked: Flags) -> Holdout:
        """Each user's one `asked` like, from their `known` events, which all came before it.

        Trends are those of the likes in `train` before the request, and every item is a candidate.
        """
        chosen, truth = self._requests(asked, seed=0, most=None)
        data, likes = self.interactions(known), np.flatnonzero(train.liked)
        likes = likes[np.argsort(train.pairs["liked_at"][likes])]
        times = np.array(train.pairs["liked_at"][likes])
        votes = Votes(train.item[likes], times, np.ones(len(likes), np.int8))
        # A second earlier, which is before the whole instant even if its ties were told apart.
        counted = np.searchsorted(times, chosen[:, 0] - 1000).tolist()
        requests = [
            Request(user, Person(data.history(user), user), time, time, votes)
            for (time, user), votes in zip(chosen.tolist(), counted, strict=True)
        ]
        nothing = np.zeros(train.shape[1], np.int64)
        timeline = Timeline(Trends.undated(nothing), votes, nothing + NO_TIME)
        return without_repeats(Holdout(requests, truth, K, timeline))

    def _requests(
        self, asked: Flags, seed: int, most: int | None = MOST_REQUESTS
    ) -> tuple[Counts, csr_array]:
        """Lines of (time, user) in order, and their truth."""
        liking, items = asked & self.likes, len(self.events.item_ids)
        pairs = np.column_stack([self.time[liking], self.events.user[liking]])
        instants, instant = np.unique(pairs[:, 0], return_inverse=True)
        keys, line = np.unique(instant << 32 | pairs[:, 1], return_inverse=True)
        requests = np.column_stack([instants[keys >> 32], keys & 0xFFFFFFFF])
        cells = np.ones(len(line), np.bool_), (line, self.events.item[liking])
        truth = csr_array(cells, (len(requests), items))
        places = shuffled_places(requests[:, 1], np.random.default_rng(seed))
        kept = np.flatnonzero(places < REQUESTS_PER_USER)
        kept = kept if most is None else sample_of(kept, most, items)
        return requests[kept], truth[kept]

    @cached_property
    def _first_seen(self) -> Counts:
        first = np.full(len(self.events.item_ids), -NO_TIME)
        np.minimum.at(first, self.events.item, self.time)
        return first


def without_repeats(holdout: Holdout) -> Holdout:
    """What a user had already seen leaves both their list and their truth."""
    histories = (request.person.history for request in holdout.requests)
    seen = [history["item"][history["seen"]] for history in histories]
    truth = holdout.truth.astype(np.bool_) > _matrix(seen, holdout.truth.shape[1])
    return replace(holdout, truth=truth, include_seen=False).select(
        np.flatnonzero(truth.sum(axis=1))
    )


def as_sessions(holdout: Holdout, seed: int) -> Holdout:
    """The requests as they would be with `history`: half-way through a basket, or in a visit.

    One in three is then by a stranger, of whom only that is known.
    """
    rng, requests, truths = np.random.default_rng(seed), [], []
    for line, request in enumerate(holdout.requests):
        truth = rng.permutation(
            holdout.truth.indices[slice(*holdout.truth.indptr[line : line + 2])]
        )
        person, history = request.person, request.person.history
        if len(truth) > 1:
            session, truth = np.split(
                truth, [rng.integers(1, min(len(truth), _LARGEST_BASKET + 1))]
            )
        else:
            # By the request's own time, because `now` stands still where times are whole days.
            latest = (history["liked_at"] > request.time - HOUR) & (history["strength"] > 0)
            latest &= (history["item"] != truth[0]) & (history["count"] == 1)
            session, person = history["item"][latest], person._replace(history=history[~latest])
        if len(session):
            person = Person() if rng.random() < 1 / 3 else person
            person = person.with_session(np.array(session, np.int32), request.now)
            requests.append(request._replace(person=person))
            truths.append(truth)
    return replace(holdout, requests=requests, truth=_matrix(truths, holdout.truth.shape[1]))


def _matrix(lines: Sequence[Rows], items: int) -> csr_array:
    columns = np.concatenate([np.empty(0, np.int32), *lines])
    starts = np.cumsum([0, *map(len, lines)])
    matrix = csr_array((np.ones(len(columns), np.bool_), columns, starts), (len(lines), items))
    matrix.sort_indices()
    return matrix
