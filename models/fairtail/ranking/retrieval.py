"""The best items of the whole catalogue, in one or two stages.

Retrieval takes the top of the linear score. It reads a block of items only if the block's ceiling
could enter the list, and computes a dot product only if the item's own bound could. If the model
has a net, that first corrects the scores of a shortlist.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.blocks import BLOCK, Sums, rows_in
from fairtail.compute import kernel, kernel_in_place
from fairtail.data.feedback import Feedback
from fairtail.ranking.item_index import ItemArrays, Vectors
from fairtail.ranking.score_bounds import Words, fill_dot_bounds, signature_of
from fairtail.ranking.terms import (
    Known,
    Scoring,
    add_highest,
    corrections,
    fill_partial_scores,
    make_scoring,
    partial_ceilings,
    personal_sums,
    term_table,
)

Real = TypeVar("Real", float, np.float32)

SHORTLIST = 100
_FIRST_BLOCKS = 32
_ROUNDING = np.float32(1e-5)
_CEILING_ROUNDING = np.float32(1e-3)
_LEAST = np.float32(-3e38)


class Mix(NamedTuple):
    """An item's final score is `relevance_share * score + push * weights[item]`."""

    relevance_share: float
    push: float
    weights: Floats
    extremes: Floats


class Search(NamedTuple):
    """What one request has worked out so far. Arrays by item are junk until their block is read."""

    sums: Sums
    ceilings: Floats  # The most that the linear score can be in each block.
    is_read: Flags
    partial: Floats
    dot_bounds: Floats
    signature: Words  # Of the taste. It is empty if the dot products were given.
    length: np.float32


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
    bias_extremes: Floats,
    trends: Floats,
    trend_extremes: Floats,
    relevance_share: float,
    push: float,
    weights: Floats,
    weight_extremes: Floats,
    allowed: Flags,
    blocked: Feedback,
    k: int,
) -> Doubles:
    """`best_for`, with the arguments of `make_scoring` and a `Mix` laid flat, which is quicker."""
    scoring = make_scoring(
        known, history, session, trained, now, bias, bias_extremes, trends, trend_extremes
    )
    mix = Mix(relevance_share, push, weights, weight_extremes)
    return best_for(known[0][0], scoring, mix, allowed, blocked, np.empty(0, np.float32), k)


@kernel
def best_for(
    items: ItemArrays,
    scoring: Scoring,
    mix: Mix,
    allowed: Flags,
    blocked: Feedback,
    dots: Floats,
    k: int,
) -> Doubles:
    """Up to k entries of (final score, model score, row), best first. Ties follow that order.

    The seen items of `blocked` are left out. `dots` is empty, or holds every item's dot product
    with the taste, to use in place of the bounds. It is overwritten.
    """
    search, lowest = start_search(items, scoring, blocked, dots), np.float32(0)
    if len(scoring.scorer.output):
        rows = shortlist(items, scoring, search, allowed, np.int64(SHORTLIST))
        table = term_table(items, scoring, search.sums, rows)
        amounts = corrections(table, scoring.profile.context, scoring.scorer)
        # The other items take the lowest correction, so that they stay behind the shortlist.
        lowest = amounts.min() if len(amounts) else lowest
        for at, row in enumerate(rows):
            search.partial[row] += amounts[at] - lowest
            search.ceilings[row // BLOCK] += amounts[at] - lowest
    best = _retrieve(items, scoring, search, mix, allowed, k)
    for at in range(len(best)):
        best[at, 0] += mix.relevance_share * lowest
        best[at, 1] += lowest
    return best


@kernel
def start_search(items: ItemArrays, scoring: Scoring, blocked: Feedback, dots: Floats) -> Search:
    taste, norms, length = scoring.profile.tastes[-1], items.signatures.norms, np.float32(0)
    for value in taste:
        length += value * value
    length = np.float32(np.sqrt(length))
    sums = personal_sums(items, scoring, blocked)
    ceilings = partial_ceilings(items, scoring, sums)
    add_highest(ceilings, length, items.norm_extremes)
    for row in range(len(dots)):
        dots[row] += _ROUNDING * length * norms[row]
    bounds = dots if len(dots) else np.empty_like(norms)
    planes = items.signatures.planes
    signature = signature_of(taste, planes[:0] if len(dots) else planes)
    is_read = np.zeros(len(ceilings), np.bool_)
    return Search(sums, ceilings, is_read, np.empty_like(norms), bounds, signature, length)


@kernel
def shortlist(
    items: ItemArrays, scoring: Scoring, search: Search, allowed: Flags, depth: Any
) -> Rows:
    """The top of the linear score. It leaves alpha out, so that no relevance depends on alpha."""
    no_push = Mix(1.0, 0.0, scoring.bias, scoring.bias_extremes)
    return _retrieve(items, scoring, search, no_push, allowed, depth)[:, 2].astype(np.int32)


@kernel
def _retrieve(
    items: ItemArrays, scoring: Scoring, search: Search, mix: Mix, allowed: Flags, k: int
) -> Doubles:
    """The blocks go in rounds, highest ceilings first, until none is left that reaches the bar."""
    waiting = np.zeros_like(search.ceilings)
    add_highest(waiting, np.float32(mix.push), mix.extremes)
    for block in range(len(waiting)):
        relevance = np.float32(mix.relevance_share) * search.ceilings[block]
        waiting[block] += relevance + _CEILING_ROUNDING * (abs(relevance) + abs(waiting[block]))

    heap, wanted = np.full((k, 3), -np.inf), max(_FIRST_BLOCKS, k // 4)
    taste = scoring.profile.tastes[-1]
    while _count_from(waiting, _bar(heap)):
        blocks = _read(items, scoring, search, allowed, _take_highest(waiting, _bar(heap), wanted))
        bounds = _final_bounds(search, mix, allowed, blocks)
        # These set the bar near its final height, so the sweep can pass over nearly everything.
        first = _promising(bounds if heap[0, 2] < 0 else bounds[:0], k)
        _offer(heap, items.vectors, taste, search.partial, mix, blocks, bounds, first)
        wanted *= 4

    found = k
    for size in range(k - 1, -1, -1):
        worst = heap[0, 0], heap[0, 1], heap[0, 2]
        _replace_worst(heap, size, heap[size, 0], heap[size, 1], heap[size, 2])
        heap[size, 0], heap[size, 1], heap[size, 2] = worst
        found -= worst[2] < 0
    return heap[:found]


@kernel_in_place
def _bar(heap: Doubles) -> np.float32:
    """What an item must reach to enter the list."""
    return max(np.float32(heap[0, 0]), _LEAST)


@kernel
def _take_highest(waiting: Floats, bar: np.float32, wanted: int) -> Rows:
    """About so many of the blocks that reach the bar. They wait no longer."""
    level, count = bar, _count_from(waiting, bar)
    low, high = -_LEAST, bar
    for block in range(0, len(waiting), len(waiting) // 256 + 1):
        if waiting[block] >= bar:
            low, high = min(low, waiting[block]), max(high, waiting[block])
    for _ in range(10):  # Halve the range of levels, which is quicker than to sort.
        if count <= 2 * wanted or low >= high:
            break
        middle = (low + high) / np.float32(2)
        above = _count_from(waiting, middle)
        if above < wanted:
            high = middle
        else:
            low, level, count = middle, middle, above
    blocks, taken = np.empty(count, np.int32), 0
    for block in range(len(waiting)):
        if waiting[block] >= level:
            blocks[taken], waiting[block] = block, -np.inf
            taken += 1
    return blocks


@kernel_in_place
def _count_from(values: Floats, level: np.float32) -> np.int32:
    count = np.int32(0)
    for at in range(len(values)):
        count = np.int32(count + (values[at] >= level))
    return count


@kernel
def _read(
    items: ItemArrays, scoring: Scoring, search: Search, allowed: Flags, blocks: Rows
) -> Rows:
    """Gives those of the blocks that have an allowed item, with their part of `search` filled."""
    unread, kept, fresh = np.empty_like(blocks), 0, 0
    for block in blocks:
        useful = False
        for row in rows_in(block, len(allowed)):
            useful |= allowed[row]
        if useful:
            blocks[kept], unread[fresh] = block, block
            kept, fresh = kept + 1, fresh + (not search.is_read[block])
            search.is_read[block] = True
    blocks, unread = blocks[:kept], unread[:fresh]
    fill_partial_scores(search.partial, items, scoring, search.sums, unread)
    if len(search.signature):
        fill_dot_bounds(
            search.dot_bounds, items.signatures, search.signature, search.length, unread
        )
    return blocks


@kernel
def _final_bounds(search: Search, mix: Mix, allowed: Flags, blocks: Rows) -> Floats:
    """For the items of these blocks, end to end. One that may not be listed has minus infinity."""
    share, push, weights = np.float32(mix.relevance_share), np.float32(mix.push), mix.weights
    partial, dots = search.partial, search.dot_bounds
    bounds = np.full(len(blocks) * BLOCK, -np.inf, np.float32)
    for at, block in enumerate(blocks):
        shift = np.uint64((block - at) * BLOCK)
        for row in rows_in(block, len(allowed)):
            slack = share * (abs(dots[row]) + abs(partial[row])) + abs(push * weights[row])
            bound = mixed(share, dots[row] + partial[row], push, weights[row]) + _ROUNDING * slack
            listable = allowed[row] & (partial[row] > _LEAST)
            bounds[row - shift] = bound if listable else np.float32(-np.inf)
    return bounds


@kernel_in_place
def _offer(
    heap: Doubles,
    item_vectors: Vectors,
    taste: Floats,
    partial: Floats,
    mix: Mix,
    blocks: Rows,
    bounds: Floats,
    first: Rows,
) -> None:
    """Score in full each item whose bound reaches the bar, and keep the best in the heap."""
    (vectors, shared, shared_of), (relevance_share, push, weights, _) = item_vectors, mix
    width = len(taste) if taste.any() else 0

    def score_in_full(place: np.uint64) -> None:
        size = np.uint64(BLOCK)
        row, dot = np.uint64(blocks[place // size]) * size + place % size, np.float32(0)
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
            _replace_worst(heap, len(heap), final, score, np.float64(row))
        bounds[place] = -np.inf

    for promising in first:
        if bounds[promising] >= _bar(heap):
            score_in_full(np.uint64(promising))
    for at in range(len(blocks)):
        bar, over = _bar(heap), False
        for place in rows_in(at, len(bounds)):
            over |= bounds[place] >= bar
        for place in rows_in(at, len(bounds) if over else 0):
            if bounds[place] >= bar:
                score_in_full(np.uint64(place))


@kernel
def _promising(bounds: Floats, k: int) -> Rows:
    """Deal the items into piles, and take the highest of each. Good items often have close rows."""
    piles = min(max(3 * k, 64), len(bounds))
    peaks, rows = np.empty(piles, np.float32), np.empty(piles, np.int32)
    for pile in range(piles):
        peaks[pile], rows[pile] = bounds[pile], pile
    for start in range(piles, len(bounds), max(piles, 1)):
        for pile in range(np.uint64(min(piles, len(bounds) - start))):
            row = np.uint64(start) + pile
            higher = bounds[row] > peaks[pile]
            peaks[pile] = bounds[row] if higher else peaks[pile]
            rows[pile] = np.int32(row) if higher else rows[pile]
    return rows


@kernel_in_place
def _outranks(final: float, score: float, row: float, heap: Doubles, at: int) -> bool:
    if final != heap[at, 0]:
        return bool(final > heap[at, 0])
    return bool(score > heap[at, 1] if score != heap[at, 1] else row < heap[at, 2])


@kernel_in_place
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
