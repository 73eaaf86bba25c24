"""The score formula: what each term says of an item, and how the terms add up.

    score = sum of gain × term  +  offset share × offset  +  the net's correction

`partial_scores` has that sum for every item, but for the tastes, which retrieval bounds instead.
`term_table` has the same terms one by one, for a few items: for the net, training and `explain`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.compute import kernel
from fairtail.data.clock import DAY
from fairtail.data.feedback import HABIT_HALF_LIFE, Feedback
from fairtail.model import LINK_TERMS, OWN_TERMS, TASTE_TERMS, TERMS, TREND_TERMS, Links, Scorer
from fairtail.ranking.item_index import ItemArrays, vector_of
from fairtail.ranking.profile import ALL, FIRST_TASTE, LAST, Learnt, Profile, make_profile
from fairtail.ranking.text import add_likeness

FIRST_TREND, FIRST_LINK, FIRST_OWN = (
    TERMS.index(t[0]) for t in (TREND_TERMS, LINK_TERMS, OWN_TERMS)
)
NEIGHBOURS, FOLLOWERS, TEXT = range(3)
# For each of LINK_TERMS: its links, its weighting of the likes, and c in log(1 + c × their sum).
LINKS = (
    (NEIGHBOURS, ALL, 100),
    (FOLLOWERS, LAST, 100),
    (TEXT, ALL, 30),
    (TEXT, LAST, 30),
)
_UNLIKED = TERMS.index("unliked")
_BLOCK = 1024


class Scoring(NamedTuple):
    """All that scores items for one request, beside the item index."""

    profile: Profile
    history: Feedback
    session: int
    now: int
    bias: Floats
    trends: Floats
    scorer: Scorer


Known = Sequence[tuple[ItemArrays, Learnt, Scorer]]
"""All that no request changes, packed: see `fairtail.compute.packed`."""


@kernel
def make_scoring(
    known: Known,
    history: Feedback,
    session: int,
    trained: Floats,
    now: int,
    bias: Floats,
    trends: Floats,
) -> Scoring:
    items, learnt, scorer = known[0]
    profile = make_profile(history, session, trained, now, learnt, items.vectors)
    return Scoring(profile, history, session, now, bias, trends, scorer)


class LinkSums(NamedTuple):
    terms: Rows  # Those of LINK_TERMS that are in use, by number.
    sums: Floats  # A line for each of them, and a column for each item.


@kernel
def link_sums(items: ItemArrays, scoring: Scoring) -> LinkSums:
    liked, weights = scoring.profile.liked, scoring.profile.weights
    terms, used = np.empty(len(LINKS), np.int32), 0
    for term in range(len(LINKS) if len(liked) else 0):
        if scoring.scorer.gains[:, FIRST_LINK + term].any():
            terms[used] = term
            used += 1
    sums = np.zeros((used, len(scoring.bias)), np.float32)
    for line in range(used):
        kind, weighting, scale = LINKS[terms[line]]
        if kind == TEXT:
            add_likeness(sums[line], items.text, liked, weights[weighting], scale)
        else:
            links = items.neighbours if kind == NEIGHBOURS else items.followers
            _add_links(sums[line], links, liked, weights[weighting], scale)
    return LinkSums(terms[:used], sums)


@kernel
def _add_links(sums: Floats, links: Links, liked: Rows, weights: Floats, scale: float) -> None:
    starts, target, weight = links
    for at, row in enumerate(liked):
        if weights[at] and row < len(starts) - 1:
            share = np.float32(scale * weights[at])
            for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums[np.uint32(target[link])] += share * weight[link]


@kernel
def log1p(value: np.float32) -> np.float32:
    """For a value of 0 or more, to within 1e-6. Unlike libm's, it runs on many items at once."""
    single, bits = np.float32, np.float32(np.float32(1) + value).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # The bits of sqrt(1/2).
    mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
    ratio = (mantissa - single(1)) / (mantissa + single(1))
    square = ratio * ratio
    series = single(2) + square * (single(2 / 3) + square * (single(0.4) + square * single(2 / 7)))
    result: np.float32 = single(np.int32(exponent)) * single(np.log(2.0)) + ratio * series
    return result


@kernel
def _own_terms(
    terms: Floats, record: Any, rate: float, now: int, visits: int, in_session: bool
) -> None:
    """OWN_TERMS, for an item that the person likes."""
    age = max(now - record["liked_at"], 0)
    terms[0], terms[1] = 1, np.log(record["count"])
    terms[2] = np.log1p(3 * record["recent"] * np.exp2(-age / HABIT_HALF_LIFE))
    terms[3] = np.exp2(-age / (5 * DAY))
    terms[4], terms[5], terms[6] = np.sqrt(record["count"] / visits), rate, in_session


@kernel
def _visits(history: Feedback) -> int:
    """About how many times the person came. Only the latest like of each item has a time."""
    instants, most, time = 0, 1, 0
    for record in history:
        if record["strength"] > 0:
            instants += record["liked_at"] != time
            most, time = max(most, int(record["count"])), record["liked_at"]
    return max(instants, most)


@kernel
def partial_scores(items: ItemArrays, scoring: Scoring, links: LinkSums) -> Floats:
    gains, share = scoring.profile.gains, np.float32(scoring.profile.offset_share)
    all_bias, all_offsets, trends, (terms, sums) = (
        scoring.bias,
        items.offsets,
        scoring.trends,
        links,
    )
    scores = np.empty(len(all_bias), np.float32)
    for start in range(0, len(scores), _BLOCK):  # A block stays in the cache for all the terms.
        part = slice(start, start + _BLOCK)
        block, bias, offsets, gain = scores[part], all_bias[part], all_offsets[part], gains[0]
        for at in range(len(block)):
            block[at] = gain * bias[at] + share * offsets[at]
        for line in range(len(trends)):
            values, gain = trends[line][part], gains[FIRST_TREND + line]
            for at in range(len(block) if gain else 0):
                block[at] += gain * values[at]
        for line in range(len(terms)):
            values, gain = sums[line][part], gains[FIRST_LINK + terms[line]]
            for at in range(len(block)):
                block[at] += gain * log1p(values[at])

    if scoring.scorer.gains[:, FIRST_OWN:].any():
        history, rates, own = scoring.history, items.repeat_rates, np.empty_like(gains[FIRST_OWN:])
        visits, session_start = _visits(history), len(history) - scoring.session
        for place, record in enumerate(history):
            if record["strength"] > 0:
                row = record["item"]
                _own_terms(own, record, rates[row], scoring.now, visits, place >= session_start)
                for term in range(len(own)):
                    scores[row] += gains[FIRST_OWN + term] * own[term]
    return scores


@kernel
def term_table(items: ItemArrays, scoring: Scoring, links: LinkSums, rows: Rows) -> Floats:
    """A line for each of these distinct rows, and a column for each of TERMS."""
    table = np.zeros((len(rows), len(TERMS)), np.float32)
    bias, trends, tastes, vectors = (
        scoring.bias,
        scoring.trends,
        scoring.profile.tastes,
        items.vectors,
    )
    terms, sums = links
    has_taste = [tastes[taste].any() for taste in range(len(TASTE_TERMS))]
    for line, row in enumerate(rows):
        table[line, 0] = bias[row]
        for trend in range(len(trends)):
            table[line, FIRST_TREND + trend] = trends[trend, row]
        for link in range(len(terms)):
            table[line, FIRST_LINK + terms[link]] = log1p(sums[link, row])
        vector = vector_of(vectors, row)
        for taste in range(len(TASTE_TERMS)):
            dot = np.float32(0)
            for axis in range(len(vector) if has_taste[taste] else 0):
                dot += tastes[taste, axis] * vector[axis]
            table[line, FIRST_TASTE + taste] = dot

    if scoring.scorer.gains[:, FIRST_OWN:].any():
        history, rates, order = scoring.history, items.repeat_rates, np.argsort(rows)
        ordered, visits, session_start = (
            rows[order],
            _visits(history),
            len(history) - scoring.session,
        )
        for place, record in enumerate(history):
            row = record["item"]
            at = np.searchsorted(ordered, row)
            if record["strength"] > 0 and at < len(rows) and ordered[at] == row:
                own = table[order[at], FIRST_OWN:]
                _own_terms(own, record, rates[row], scoring.now, visits, place >= session_start)
    return table


@kernel
def corrections(table: Floats, context: Floats, scorer: Scorer) -> Floats:
    """The net's output for each line of a term table."""
    _, hidden, output = scorer
    start, units = np.zeros_like(output), np.empty_like(output)
    for line in range(len(context)):
        start += context[line] * hidden[len(TERMS) + line]
    result = np.zeros(len(table), np.float32)
    for line in range(len(table)):
        for unit in range(len(units)):
            units[unit] = start[unit]
        for term in range(len(TERMS)):
            value = table[line, term]
            for unit in range(len(units) if value else 0):
                units[unit] += value * hidden[term, unit]
        total = np.float32(0)
        for unit in range(len(units)):
            total += max(units[unit], np.float32(0)) * output[unit]
        result[line] = total
    # The net has met too few items with no like to order them better than their texts do.
    lowest = result.min() if len(result) else np.float32(0)
    for line in range(len(table)):
        if table[line, _UNLIKED]:
            result[line] = lowest
    return result
