"""One person right now: from their history, their session and the clock, all that scoring needs."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Flags, Floats, Rows
from fairtail.compute import kernel, kernel_in_place
from fairtail.data.clock import DAY, HOUR
from fairtail.data.events import NO_TIME
from fairtail.data.feedback import NO_HISTORY, Feedback, with_session
from fairtail.model import CONTEXT, TASTE_TERMS, TERMS
from fairtail.ranking.item_index import Vectors, vector_of

RECENT_LIKES = 500
ALL, LAST = range(2)
FIRST_TASTE = TERMS.index(TASTE_TERMS[0])
_DECAY = 0.5  # From one like to the one before it.
_LEAST_DECAY = 0.01
_TASTE_SCALE = 3.0


class Person(NamedTuple):
    """Who is asking."""

    history: Feedback = NO_HISTORY
    row: int | None = None  # The model's; None for someone that it has no vector for.
    session: int = 0  # How many of the history's last records came with the request.

    def with_session(self, rows: Rows, now: int) -> Person:
        """With a session or a basket, oldest first, as the latest likes."""
        return Person(with_session(self.history, rows, now), self.row, len(rows))


class Profile(NamedTuple):
    liked: Rows  # The latest likes, oldest first.
    weights: Floats  # A line for each of ALL and LAST, and a column for each like.
    tastes: Floats  # A vector for each of TASTE_TERMS, and last their sum by the gains.
    context: Floats
    gains: Floats  # One for each term, in this context.
    offset_share: float


class Learnt(NamedTuple):
    """What a profile takes from the model."""

    gains: Floats
    session_map: Floats
    popular_taste: Floats
    usual_likes: float


@kernel
def offset_share(likes: int, usual_likes: float) -> float:
    """How much of each item's offset goes into the scores of a user with this many likes.

    A keen user has many good items, so to give up one for a fairer one costs them little. A steeper
    rule would buy still more for the same NDCG, but with the hits of those who click the most.
    """
    return float((min(likes, RECENT_LIKES) / usual_likes) ** 0.25)


@kernel_in_place
def tells_anything(history: Feedback, telling: Flags) -> bool:
    for record in history[::-1]:  # noqa: SIM110  numba has no `any` of a generator.
        if record["strength"] > 0 and telling[record["item"]]:
            return True
    return False


@kernel
def make_profile(
    history: Feedback, session: int, trained: Floats, now: int, learnt: Learnt, vectors: Vectors
) -> Profile:
    """`trained` is the person's own vector, or empty."""
    places, count = np.empty(min(len(history), RECENT_LIKES), np.int32), 0
    for place in range(len(history) - 1, -1, -1):
        if history[place]["strength"] > 0 and count < len(places):
            count += 1
            places[len(places) - count] = place
    places, session = places[len(places) - count :], min(session, count)
    liked = np.empty(count, np.int32)
    for at in range(count):
        liked[at] = history[places[at]]["item"]

    context = _context(history[places[-1]]["liked_at"] if count else NO_TIME, now, count, session)
    gains = np.zeros(len(TERMS), np.float32)
    for line in range(len(CONTEXT)):
        for term in range(len(TERMS)):
            gains[term] += context[line] * learnt.gains[line, term]

    weights = _like_weights(history, places, session)
    tastes = np.zeros((len(TASTE_TERMS) + 1, vectors.trained.shape[1]), np.float32)
    for line in range(len(TASTE_TERMS)):
        if not learnt.gains[:, FIRST_TASTE + line].any():
            continue
        if line:
            _add_mean(tastes[line], vectors, liked, weights[line - 1])
            tastes[line] *= _TASTE_SCALE / (np.sqrt(np.sum(tastes[line] ** 2)) + 1e-6)
        else:
            _trained_taste(tastes[0], trained, liked, weights[ALL], session, learnt, vectors)
        for axis in range(tastes.shape[1]):
            tastes[-1, axis] += gains[FIRST_TASTE + line] * tastes[line, axis]
    return Profile(liked, weights, tastes, context, gains, offset_share(count, learnt.usual_likes))


@kernel
def _context(liked_at: int, now: int, likes: int, session: int) -> Floats:
    """Softly: was the last like minutes ago, or months; and how many are there?"""
    age = np.inf if liked_at == NO_TIME else max(now - liked_at, 0)
    this_hour, this_month = 1 / (1 + age / HOUR), 1 / (1 + age / (30 * DAY))
    values = (
        1.0,
        this_hour,
        this_month,
        np.log1p(likes) / 3,
        1.0 * (likes == 0),
        1.0 * (session > 0),
    )
    return np.array(values, np.float32)


@kernel
def _like_weights(history: Feedback, places: Rows, session: int) -> Floats:
    """Both lines go by strength. LAST sums to 1, and ALL to about the root of the likes.

    Likes of one instant, such as a basket's, share what their places would get in any order.
    """
    count = stop = len(places)
    weights = np.zeros((2, count), np.float32)
    for at in range(count):
        weights[ALL, at] = history[places[at]]["strength"]
    while stop and _DECAY ** (count - stop) >= _LEAST_DECAY:
        start, time = stop - 1, history[places[stop - 1]]["liked_at"]
        while start and history[places[start - 1]]["liked_at"] == time:
            start -= 1
        share = (_DECAY ** (count - stop) - _DECAY ** (count - start)) / (stop - start)
        for at in range(start, stop):
            weights[LAST, at] = share * weights[ALL, at]
        stop = start
    if 0 < session < count:  # A basket counts at least as much as all that came before it.
        earlier, latest = weights[ALL, : count - session], weights[ALL, count - session :]
        _scale(latest, max(earlier.sum(), latest.sum()))
    _scale(weights[ALL], count / np.sqrt(1.0 + count))
    _scale(weights[LAST], 1.0)
    return weights


@kernel
def _scale(weights: Floats, total: float | np.float32) -> None:
    factor = total / weights.sum()
    for at in range(len(weights)):
        weights[at] *= factor


@kernel
def _add_mean(mean: Floats, vectors: Vectors, liked: Rows, weights: Floats) -> None:
    total = weights.sum()
    for at in range(len(liked)):
        if weights[at]:
            vector, weight = vector_of(vectors, liked[at]), weights[at] / total
            for axis in range(len(mean)):
                mean[axis] += weight * vector[axis]


@kernel
def _trained_taste(
    taste: Floats,
    trained: Floats,
    liked: Rows,
    weights: Floats,
    session: int,
    learnt: Learnt,
    vectors: Vectors,
) -> None:
    """The person's own vector, one made from their likes or, with a session, half of each."""
    first = len(liked) - session if len(trained) else 0
    if first < len(liked):
        mean = np.zeros_like(taste)
        _add_mean(mean, vectors, liked[first:], weights[first:])
        for source in range(len(mean)):
            for axis in range(len(taste)):
                taste[axis] += mean[source] * learnt.session_map[source, axis]
    if len(trained):
        taste[:] = (taste + trained) / 2 if session else trained
    elif len(liked):  # The less we know of someone, the likelier that they are usual.
        taste += learnt.popular_taste / np.float32(np.sqrt(len(liked)))
