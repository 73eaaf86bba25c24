"""The score formula: what each term says of an item, and how the terms add up.

    score = sum of gain × term  +  offset share × offset  +  the net's correction

`fill_partial_scores` has that sum for whole blocks of items, but for the tastes, which retrieval
bounds instead. `partial_ceilings` has the most that it can be in each block.
`term_table` has the same terms one by one, for a few items: for the net, training and `explain`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.blocks import (
    BLOCK,
    HIGHEST,
    LOWEST,
    Sums,
    add_to,
    highest_sums,
    no_sums,
    rows_in,
    rows_of_run,
    sum_of,
    use_every_block,
)
from fairtail.compute import fetch_row, kernel, kernel_in_place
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
_DENSE_LINKS = 5  # For each block. With more, hardly any block would stay unused.
_UNLIKED = TERMS.index("unliked")
DIRECT = len(LINKS)  # The line of `personal_sums` that is added to the score as it is.
_TREND_LINES = len(TREND_TERMS) + 1  # And `unliked`.


class Scoring(NamedTuple):
    """All that scores items for one request, beside the item index."""

    profile: Profile
    history: Feedback
    session: int
    now: int
    bias: Floats
    bias_extremes: Floats
    trends: Floats
    trend_extremes: Floats
    scorer: Scorer


Known = Sequence[tuple[ItemArrays, Learnt, Scorer]]
"""All that no request changes, packed: see `fairtail.compute.packed`."""

Moment = tuple[int, Floats, Floats, Floats, Floats]
"""What is the same for everyone just now: the last five arguments of `make_scoring`."""


@kernel
def make_scoring(
    known: Known,
    history: Feedback,
    session: int,
    trained: Floats,
    now: int,
    bias: Floats,
    bias_extremes: Floats,
    trends: Floats,
    trend_extremes: Floats,
) -> Scoring:
    items, learnt, scorer = known[0]
    profile = make_profile(history, session, trained, now, learnt, items.vectors)
    return Scoring(
        profile, history, session, now, bias, bias_extremes, trends, trend_extremes, scorer
    )


@kernel
def personal_sums(items: ItemArrays, scoring: Scoring, blocked: Feedback) -> Sums:
    """What comes from the person's history: a line for each of LINK_TERMS, before its logarithm.

    A last line has OWN_TERMS by their gains, and minus infinity for the seen items of `blocked`.
    """
    liked, weights, gains = scoring.profile.liked, scoring.profile.weights, scoring.profile.gains
    sums = no_sums(len(LINKS) + 1, len(scoring.bias))
    for line in range(len(LINKS) if len(liked) else 0):
        kind, weighting, scale = LINKS[line]
        if not scoring.scorer.gains[:, FIRST_LINK + line].any():
            continue
        if kind == TEXT:
            add_likeness(sums, line, items.text, liked, weights[weighting], scale)
        else:
            links = items.neighbours if kind == NEIGHBOURS else items.followers
            _add_links(sums, line, links, liked, weights[weighting], scale)

    if scoring.scorer.gains[:, FIRST_OWN:].any():
        history, rates, own = scoring.history, items.repeat_rates, np.empty_like(gains[FIRST_OWN:])
        visits, session_start = _visits(history), len(history) - scoring.session
        for place, record in enumerate(history):
            if record["strength"] > 0:
                row, total = record["item"], np.float32(0)
                _own_terms(own, record, rates[row], scoring.now, visits, place >= session_start)
                for term in range(len(own)):
                    total += gains[FIRST_OWN + term] * own[term]
                add_to(sums, DIRECT, row, total)
    for record in blocked:
        if record["seen"]:
            add_to(sums, DIRECT, record["item"], np.float32(-np.inf))
    return sums


@kernel_in_place
def _add_links(
    sums: Sums, line: int, links: Links, liked: Rows, weights: Floats, scale: float
) -> None:
    (starts, target, weight), by_row, count = links, sums.values[line, BLOCK:], 0
    for at, row in enumerate(liked):
        if weights[at] and row < len(starts) - 1:
            length = starts[row + 1] - starts[row]
            fetch_row(target.ctypes.data + 4 * starts[row], length, 0)
            fetch_row(weight.ctypes.data + 4 * starts[row], length, 0)
            count += length
    dense = count > _DENSE_LINKS * sums.slots.shape[1]
    if dense:
        use_every_block(sums, line)
    for at, row in enumerate(liked):
        if weights[at] and row < len(starts) - 1:
            share = np.float32(scale * weights[at])
            first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
            if dense:
                for link in range(first, last):
                    by_row[np.uint32(target[link])] += share * weight[link]
            else:
                for link in range(first, last):
                    add_to(sums, line, target[link], share * weight[link])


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


@kernel_in_place
def _own_terms(
    terms: Floats, record: Any, rate: float, now: int, visits: int, in_session: bool
) -> None:
    """OWN_TERMS, for an item that the person likes."""
    age = max(now - record["liked_at"], 0)
    terms[0], terms[1] = 1, np.log(record["count"])
    terms[2] = np.log1p(3 * record["recent"] * np.exp2(-age / HABIT_HALF_LIFE))
    terms[3] = np.exp2(-age / (5 * DAY))
    terms[4], terms[5], terms[6] = np.sqrt(record["count"] / visits), rate, in_session


@kernel_in_place
def _visits(history: Feedback) -> int:
    """About how many times the person came. Only the latest like of each item has a time."""
    instants, most, time = 0, 1, 0
    for record in history:
        if record["strength"] > 0:
            instants += record["liked_at"] != time
            most, time = max(most, int(record["count"])), record["liked_at"]
    return max(instants, most)


@kernel_in_place
def fill_partial_scores(
    scores: Floats, items: ItemArrays, scoring: Scoring, sums: Sums, runs: Rows
) -> None:
    """For the items of these runs of blocks."""
    gains, share = scoring.profile.gains, np.float32(scoring.profile.offset_share)
    bias, offsets, trends, (values, slots, _) = scoring.bias, items.offsets, scoring.trends, sums
    follows_trends = gains[FIRST_TREND : FIRST_TREND + _TREND_LINES].any()
    bias_gain = gains[0]
    for at in range(len(runs)):
        for row in rows_of_run(runs, at, len(bias)):
            scores[row] = bias_gain * bias[row] + share * offsets[row]
        for row in rows_of_run(runs, at, len(bias) if follows_trends else 0):
            total = scores[row]
            for line in range(_TREND_LINES):
                total += gains[FIRST_TREND + line] * trends[line, row]
            scores[row] = total
        for block in range(runs[at, 0], runs[at, 1]):
            for line in range(len(LINKS) + 1):
                slot, gain = slots[line, block], gains[FIRST_LINK + line]
                shift = np.uint64((block - slot) * BLOCK)
                for row in rows_in(block, len(bias) if slot and line != DIRECT else 0):
                    scores[row] += gain * log1p(values[line, row - shift])
                for row in rows_in(block, len(bias) if slot and line == DIRECT else 0):
                    scores[row] += values[line, row - shift]


@kernel
def partial_ceilings(items: ItemArrays, scoring: Scoring, sums: Sums) -> Floats:
    """For each block, with every term at its best there."""
    gains, ceilings = scoring.profile.gains, np.zeros(sums.slots.shape[1], np.float32)
    _add_highest(ceilings, gains[0], scoring.bias_extremes)
    _add_highest(ceilings, np.float32(scoring.profile.offset_share), items.offset_extremes)
    for line in range(_TREND_LINES):
        _add_highest(ceilings, gains[FIRST_TREND + line], scoring.trend_extremes[line])
    for line in range(len(sums.values)):
        gain = gains[FIRST_LINK + line]
        if sums.blocks[line, 0] and (line == DIRECT or gain > 0):
            highest, blocks = highest_sums(sums, line), sums.blocks[line, 1:]
            for slot in range(0 if line == DIRECT else len(highest)):
                highest[slot] = gain * log1p(highest[slot])
            for slot in range(len(highest)):
                ceilings[np.uint32(blocks[slot])] += highest[slot]
    return ceilings


@kernel_in_place
def _add_highest(ceilings: Floats, gain: np.float32, extremes: Floats) -> None:
    """Add the most that a term with this gain can be in each block."""
    best = extremes[HIGHEST if gain > 0 else LOWEST]
    for block in range(len(ceilings) if gain else 0):
        ceilings[block] += gain * best[block]


@kernel
def term_table(items: ItemArrays, scoring: Scoring, sums: Sums, rows: Rows) -> Floats:
    """A line for each of these distinct rows, and a column for each of TERMS."""
    table = np.zeros((len(rows), len(TERMS)), np.float32)
    bias, trends, tastes, vectors = (
        scoring.bias,
        scoring.trends,
        scoring.profile.tastes,
        items.vectors,
    )
    has_taste = [tastes[taste].any() for taste in range(len(TASTE_TERMS))]
    for line, row in enumerate(rows):
        table[line, 0] = bias[row]
        for trend in range(len(trends)):
            table[line, FIRST_TREND + trend] = trends[trend, row]
        for link in range(len(LINKS)):
            table[line, FIRST_LINK + link] = log1p(sum_of(sums, link, row))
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
