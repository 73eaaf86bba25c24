"""The best items of the whole catalogue, in one or two stages.

Retrieval takes the top of the linear score, and computes a dot product only for an item whose bound
could enter the list. If the model has a net, that first corrects the scores of a shortlist.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.compute import kernel
from fairtail.data.feedback import Feedback
from fairtail.ranking.item_index import ItemArrays
from fairtail.ranking.score_bounds import dot_bounds
from fairtail.ranking.terms import (
    Known,
    corrections,
    link_sums,
    make_scoring,
    partial_scores,
    term_table,
)

Real = TypeVar("Real", float, np.float32)

SHORTLIST = 100
_STRETCH = 64
_ROUNDING = np.float32(1e-5)


class Mix(NamedTuple):
    """An item's final score is `relevance_share * score + push * weights[item]`."""

    relevance_share: float
    push: float
    weights: Floats


@kernel
def mixed(relevance_share: Real, score: Real, push: Real, weight: Real) -> Real:
    return relevance_share * score + push * weight


@kernel
def best_items(
    known: Known,
    history: Feedback,
    session: int,
    trained: Floats,
    now: int,
    bias: Floats,
    trends: Floats,
    relevance_share: float,
    push: float,
    weights: Floats,
    allowed: Flags,
    blocked: Feedback,
    dots: Floats,
    k: int,
) -> Doubles:
    """Up to k entries of (final score, model score, row), best first. Ties follow that order.

    The seen items of `blocked` are left out. `dots` is empty, or holds every item's dot product
    with the taste, to use in place of the bounds. It is overwritten.

    The arguments are those of `make_scoring` and of a `Mix`, laid flat because that is quicker.
    """
    items, mix = known[0][0], Mix(relevance_share, push, weights)
    scoring = make_scoring(known, history, session, trained, now, bias, trends)
    links, taste = link_sums(items, scoring), scoring.profile.tastes[-1]
    partial, bounds = partial_scores(items, scoring, links), taste_bounds(items, taste, dots)
    if len(scoring.scorer.output):
        rows = shortlist(
            items, partial, taste, bounds.copy(), allowed, blocked, np.int64(SHORTLIST)
        )
        table = term_table(items, scoring, links, rows)
        _correct(partial, rows, corrections(table, scoring.profile.context, scoring.scorer))
    return retrieve(items, partial, taste, bounds, mix, allowed, blocked, k)


@kernel
def shortlist(
    items: ItemArrays,
    partial: Floats,
    taste: Floats,
    bounds: Floats,
    allowed: Flags,
    blocked: Feedback,
    depth: Any,
) -> Rows:
    """The top of the linear score. It leaves alpha out, so that no relevance depends on alpha."""
    top = retrieve(items, partial, taste, bounds, Mix(1.0, 0.0, partial), allowed, blocked, depth)
    return top[:, 2].astype(np.int32)


@kernel
def _correct(scores: Floats, rows: Rows, amounts: Floats) -> None:
    """The other items take the lowest correction, so that they stay behind the shortlist."""
    lowest = amounts.min() if len(amounts) else np.float32(0)
    for row in range(len(scores)):
        scores[row] += lowest
    for at, row in enumerate(rows):
        scores[row] += amounts[at] - lowest


@kernel
def taste_bounds(items: ItemArrays, taste: Floats, dots: Floats) -> Floats:
    """The most that each item's dot product can be. `dots` is empty, or has them all already."""
    norms, length = items.signatures.norms, np.float32(0)
    for value in taste:
        length += value * value
    length = np.sqrt(length)
    if not len(dots):
        return dot_bounds(items.signatures, taste, length) if length else np.zeros_like(norms)
    for row in range(len(dots)):
        dots[row] += _ROUNDING * length * norms[row]
    return dots


@kernel
def retrieve(
    items: ItemArrays,
    partial: Floats,
    taste: Floats,
    bounds: Floats,
    mix: Mix,
    allowed: Flags,
    blocked: Feedback,
    k: int,
) -> Doubles:
    """As `best_items`, by `partial` and the dot product with `taste`. `bounds` is overwritten."""
    _bound_final_scores(bounds, partial, mix, allowed)
    for record in blocked:
        if record["seen"]:
            bounds[record["item"]] = -np.inf
    (vectors, shared, shared_of), (relevance_share, push, weights) = items.vectors, mix
    width, heap = len(taste) if taste.any() else 0, np.full((k, 3), -np.inf)

    def score_in_full(row: np.uint64) -> None:
        dot = np.float32(0)
        if row < len(vectors):
            for axis in range(width):
                dot += taste[axis] * vectors[row, axis]
        else:
            line = shared_of[np.int64(row) - len(vectors)]
            for axis in range(width):
                dot += taste[axis] * shared[line, axis]
        score = np.float64(dot) + partial[row]
        final = mixed(relevance_share, score, push, weights[row])
        if _outranks(final, score, np.float64(row), heap, 0):
            _replace_worst(heap, k, final, score, np.float64(row))
        bounds[row] = -np.inf

    # The most promising items go first. That sets the bar near its final height, so the sweep that
    # follows can pass over nearly everything.
    for row in _promising(bounds, k):
        if bounds[row] > -np.inf and bounds[row] >= heap[0, 0]:
            score_in_full(np.uint64(row))
    for start in range(0, len(bounds), _STRETCH):
        bar, over = max(np.float32(heap[0, 0]), np.float32(-3e38)), False
        stretch = range(np.uint64(start), np.uint64(min(start + _STRETCH, len(bounds))))
        for at in stretch:
            over |= bounds[at] >= bar
        if over:
            for at in range(np.uint64(start), np.uint64(min(start + _STRETCH, len(bounds)))):
                if bounds[at] >= bar:
                    score_in_full(np.uint64(at))

    found = k
    for size in range(k - 1, -1, -1):
        worst = heap[0, 0], heap[0, 1], heap[0, 2]
        _replace_worst(heap, size, heap[size, 0], heap[size, 1], heap[size, 2])
        heap[size, 0], heap[size, 1], heap[size, 2] = worst
        found -= worst[2] < 0
    return heap[:found]


@kernel
def _bound_final_scores(bounds: Floats, partial: Floats, mix: Mix, allowed: Flags) -> None:
    """From bounds on the dot products. An item that is not allowed gets minus infinity."""
    share, push, weights = np.float32(mix.relevance_share), np.float32(mix.push), mix.weights
    for row in range(len(bounds)):
        slack = share * (abs(bounds[row]) + abs(partial[row])) + abs(push * weights[row])
        bound = mixed(share, bounds[row] + partial[row], push, weights[row]) + _ROUNDING * slack
        bounds[row] = bound if allowed[row] else np.float32(-np.inf)


@kernel
def _promising(bounds: Floats, k: int) -> Rows:
    """Deal the items into piles, and take the highest of each. Good items often have close rows."""
    piles = min(max(3 * k, 64), len(bounds))
    peaks, rows = np.empty(piles, np.float32), np.empty(piles, np.int32)
    for pile in range(piles):
        peaks[pile], rows[pile] = bounds[pile], pile
    for start in range(piles, len(bounds), piles):
        for pile in range(np.uint64(min(piles, len(bounds) - start))):
            row = np.uint64(start) + pile
            higher = bounds[row] > peaks[pile]
            peaks[pile] = bounds[row] if higher else peaks[pile]
            rows[pile] = np.int32(row) if higher else rows[pile]
    return rows


@kernel
def _outranks(final: float, score: float, row: float, heap: Doubles, at: int) -> bool:
    if final != heap[at, 0]:
        return bool(final > heap[at, 0])
    return bool(score > heap[at, 1] if score != heap[at, 1] else row < heap[at, 2])


@kernel
def _replace_worst(heap: Doubles, size: int, final: float, score: float, row: float) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _outranks(heap[child, 0], heap[child, 1], heap[child, 2], heap, child + 1)
        if not _outranks(final, score, row, heap, child):
            break
        heap[at, 0], heap[at, 1], heap[at, 2] = heap[child, 0], heap[child, 1], heap[child, 2]
        at = child
    heap[at, 0], heap[at, 1], heap[at, 2] = final, score, row
