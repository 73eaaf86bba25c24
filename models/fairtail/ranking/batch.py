"""Retrieval for many people, or for many alphas, in one call.

They share some of the work, and threads do not queue for the interpreter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags, Floats, Rows
from fairtail.compute import kernel
from fairtail.data.feedback import FEEDBACK, Feedback
from fairtail.ranking.item_index import Vectors
from fairtail.ranking.profile import Person
from fairtail.ranking.retrieval import Mix, best_for, correct_shortlist, retrieve, start_search
from fairtail.ranking.terms import Known, Moment, Scoring, make_scoring


class People(NamedTuple):
    histories: Feedback  # End to end.
    starts: Counts
    sessions: Counts
    rows: Counts  # In `vectors`, or -1.
    vectors: Floats

    @staticmethod
    def of(people: Sequence[Person], vectors: Floats) -> People:
        histories, rows, sessions = zip(*people, strict=True)
        # As bytes, because NumPy would compare the fields of every array that it joins.
        joined = bytearray().join([history.tobytes() for history in histories])
        return People(
            np.frombuffer(joined, FEEDBACK),
            np.cumsum([0, *map(len, histories)]),
            np.array(sessions, np.int64),
            np.array([-1 if row is None or not len(vectors) else row for row in rows], np.int64),
            vectors,
        )


class Mixes(NamedTuple):
    """The fields of several of `Mix`, with a line for each."""

    relevance_share: Doubles
    push: Doubles
    weights: Floats
    extremes: Floats

    @staticmethod
    def of(mixes: Sequence[Mix]) -> Mixes:
        return Mixes(*map(np.array, zip(*mixes, strict=True)))


@kernel
def rows_under_each(
    inputs: tuple[Known, Feedback, int, Floats, *Moment],
    mixes: Mixes,
    allowed: Flags,
    blocked: Feedback,
    k: int,
) -> Rows:
    """One person's list under each mix, from one search. A short list ends in rows of -1."""
    items, scoring = inputs[0][0][0], make_scoring(*inputs)
    search = start_search(items, scoring, blocked, np.empty(0, np.float32))
    correct_shortlist(items, scoring, search, allowed)
    (shares, pushes, weights, extremes), rows = mixes, np.full((len(mixes.push), k), -1, np.int32)
    for line in range(len(rows)):
        mix = Mix(shares[line], pushes[line], weights[line], extremes[line])
        for at, entry in enumerate(retrieve(items, scoring, search, mix, allowed, k)):
            rows[line, at] = entry[2]
    return rows


def every_dot(known: Known, people: People, moment: Moment, vectors: Vectors) -> Floats:
    """People by items, as one matrix product."""
    tastes, (trained, shared, shared_of) = _tastes(known, people, moment), vectors
    dots = tastes @ trained.T
    if len(shared_of):
        dots = np.hstack([dots, (tastes @ shared.T).take(shared_of, axis=1)])
    return dots


@kernel
def best_for_each(
    known: Known,
    people: People,
    moment: Moment,
    mix: Mix,
    allowed: Flags,
    include_seen: bool,
    dots: Floats,
    k: int,
) -> Doubles:
    """`best_for`, for each line of `dots`. A short list ends in entries of (0, 0, -1)."""
    lists = np.zeros((len(dots), k, 3))
    for line in range(len(dots)):
        scoring = _scoring_of(known, people, line, moment)
        blocked = scoring.history[:0] if include_seen else scoring.history
        best = best_for(known[0][0], scoring, mix, allowed, blocked, dots[line], k)
        for at in range(k):
            for column in range(3):
                lists[line, at, column] = best[at, column] if at < len(best) else -(column == 2)
    return lists


@kernel
def _tastes(known: Known, people: People, moment: Moment) -> Floats:
    tastes = np.empty((len(people.rows), known[0][0].vectors.trained.shape[1]), np.float32)
    for line in range(len(tastes)):
        for axis, value in enumerate(_scoring_of(known, people, line, moment).profile.tastes[-1]):
            tastes[line, axis] = value
    return tastes


@kernel
def _scoring_of(known: Known, people: People, line: int, moment: Moment) -> Scoring:
    history, row = (
        people.histories[people.starts[line] : people.starts[line + 1]],
        people.rows[line],
    )
    trained = people.vectors[row] if row >= 0 else np.empty(0, np.float32)
    return make_scoring(known, history, people.sessions[line], trained, *moment)
