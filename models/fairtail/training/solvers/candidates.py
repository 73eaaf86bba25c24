"""Each user's best few hundred items, kept so that per-item terms can be solved without ranking."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Floats, Rows
from fairtail.compute import in_blocks, kernel
from fairtail.data.events import NO_TIME
from fairtail.data.interactions import Interactions
from fairtail.ranking.profile import Person, offset_share
from fairtail.ranking.ranker import Lists, Query, Ranker
from fairtail.splits.holdout import Holdout, people_of, sample_of

# The most users, the least depth, and the cells that are worth filling.
_SIZES = {"default": (100_000, 300, 5_000_000), "fast": (3000, 100, 0)}
_RECENT_USERS = 2000, 12_000  # The least, and the most.
_REPLAY_DEPTH = 200


class Candidates(NamedTuple):
    """One line for each list, best first. A short line ends in rows of -1."""

    rows: Rows
    scores: Floats
    shares: Floats  # How much of a push each line takes.

    @staticmethod
    def of(lists: Lists, people: Sequence[Person], ranker: Ranker) -> Candidates:
        likes = (int(np.count_nonzero(person.history["strength"])) for person in people)
        shares = [offset_share(count, ranker.model.usual_likes) for count in likes]
        return Candidates(*lists, np.array(shares, np.float32))

    def select(self, lines: Counts) -> Candidates:
        return Candidates(self.rows[lines], self.scores[lines], self.shares[lines])

    def best_slots(self, pushes: Floats, k: int) -> Rows:
        """The columns of each line's top k once every item gains its push, or -1."""
        slots = np.empty((len(self.rows), min(k, self.rows.shape[1])), np.int32)

        def fill(start: int, stop: int) -> None:
            lines = slice(start, stop)
            rows, scores, shares = self.rows[lines], self.scores[lines], self.shares[lines]
            _best_slots(rows, scores, shares, pushes, slots[lines])

        in_blocks(fill, len(slots), 4096)
        return slots

    def lists(self, pushes: Floats, k: int) -> Rows:
        slots = self.best_slots(pushes, k)
        return np.where(slots < 0, -1, np.take_along_axis(self.rows, slots, axis=1))

    def pushed(self, pushes: Floats) -> Candidates:
        """With the pushes in the scores for good."""
        scores = self.scores + self.shares[:, None] * pushes[self.rows]
        order = np.argsort(np.where(self.rows < 0, np.inf, -scores), axis=1)
        rows, scores = np.take_along_axis(self.rows, order, 1), np.take_along_axis(scores, order, 1)
        return Candidates(rows, scores, self.shares)


class Audience(NamedTuple):
    """The users who are expected to ask for lists, and their candidates."""

    users: Counts
    likes: Counts  # Each is expected to make more in proportion to these.
    candidates: Candidates

    def for_holdout(self, holdout: Holdout, ranker: Ranker) -> tuple[Candidates, Holdout]:
        """Candidates for the holdout's requests, or for as many of them as are at hand."""
        if holdout.timeline:
            lists = holdout.lists(ranker, Query(_REPLAY_DEPTH, scale="raw"))
            return Candidates.of(lists, [r.person for r in holdout.requests], ranker), holdout
        _, ours, theirs = np.intersect1d(self.users, holdout.users, return_indices=True)
        return self.candidates.select(ours), holdout.select(theirs)


def find_audience(ranker: Ranker, train: Interactions, preset: str) -> Audience:
    """Many users are sampled, and few get longer lines. By time, the latest users count."""
    (most_users, least_depth, cells), likes = _SIZES[preset], train.likes_per_user
    users = np.flatnonzero(likes)
    if ranker.model.follows_trends:
        times = np.where(train.liked, train.pairs["liked_at"], NO_TIME)
        recent = times >= np.quantile(times[train.liked], 0.9, method="lower")
        likes = np.bincount(train.user[recent & train.liked], minlength=len(likes))
        latest = np.maximum.reduceat(times, train.starts[users])
        count = max(int(np.count_nonzero(likes)), _RECENT_USERS[0])
        users, most_users = (
            np.sort(users[np.argsort(latest)[-count:]]),
            min(most_users, _RECENT_USERS[1]),
        )
    users = sample_of(users, most_users, train.shape[1])
    people, query = (
        people_of(train, users),
        Query(max(least_depth, cells // len(users)), scale="raw"),
    )
    candidates = Candidates.of(ranker.rank_many(people, query), people, ranker)
    return Audience(users, likes[users], candidates)


@kernel
def _best_slots(rows: Rows, scores: Floats, shares: Floats, pushes: Floats, slots: Rows) -> None:
    k, strongest = slots.shape[1], pushes.max()
    best = np.empty(k, np.float32)
    for line in range(len(rows)):
        best[:], slots[line, :], share = -np.inf, -1, shares[line]
        for column in range(rows.shape[1]):
            if rows[line, column] < 0 or scores[line, column] + share * strongest <= best[k - 1]:
                break
            score = scores[line, column] + share * pushes[rows[line, column]]
            if score > best[k - 1]:
                at = k - 1
                while at and best[at - 1] < score:
                    best[at], slots[line, at] = best[at - 1], slots[line, at - 1]
                    at -= 1
                best[at], slots[line, at] = score, column
