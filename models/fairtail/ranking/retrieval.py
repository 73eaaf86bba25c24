"""The best items of the whole catalogue, in one or two stages.

Retrieval takes the top of the linear score. It reads a block of items only if the block's ceiling
could enter the list, and computes a dot product only if the item's own bound could. If the model
has a net, that first corrects the scores of a shortlist.
"""

from typing import Any, NamedTuple

import numpy as np

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.blocks import (
    BLOCK,
    HIGHEST,
    LOWEST,
    Sums,
    block_count,
    highest_in,
    rows_in,
    rows_of_run,
)
from fairtail.compute import fetch_row, kernel, kernel_in_place
from fairtail.data.feedback import Feedback
from fairtail.ranking.item_index import ItemArrays, Vectors
from fairtail.ranking.score_bounds import Words, add_dot_ceilings, fill_dot_bounds, probe_of
from fairtail.ranking.terms import (
    Known,
    Scoring,
    corrections,
    fill_partial_scores,
    make_scoring,
    partial_ceilings,
    personal_sums,
    term_table,
)

SHORTLIST = 100
_FIRST_BLOCKS = 32
_BLOCKS_AT_ONCE = 64  # Their scores fit in the processor's nearest cache.
_LOOK_AHEAD = 10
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
    """What one request has worked out. A block is read once, however many stages there are."""

    sums: Sums
    ceilings: Floats  # The most that the linear score can be in each block.
    read: Flags  # For each block, whether the next two hold its items.
    partial: Floats  # The linear score but for the tastes.
    bounds: Floats  # On the whole of it. Minus infinity bars an item.
    has_dots: bool  # Whether `bounds` starts with every item's dot product with the taste.
    probe: Words  # Of the taste, if it does not.
    length: np.float32


@kernel
def mixed[Real: (float, np.float32)](
    relevance_share: Real, score: Real, push: Real, weight: Real
) -> Real:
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
    search = start_search(items, scoring, blocked, dots)
    lowest = correct_shortlist(items, scoring, search, allowed)
    best = retrieve(items, scoring, search, mix, allowed, k)
    for at in range(len(best)):
        best[at, 0] += mix.relevance_share * lowest
        best[at, 1] += lowest
    return best


@kernel
def correct_shortlist(
    items: ItemArrays, scoring: Scoring, search: Search, allowed: Flags
) -> np.float32:
    """Add the net's corrections to the search. Gives what every score then lacks."""
    lowest = np.float32(0)
    if len(scoring.scorer.output):
        rows = shortlist(items, scoring, search, allowed, np.int64(SHORTLIST))
        table = term_table(items, scoring, search.sums, rows)
        amounts = corrections(table, scoring.profile.context, scoring.scorer)
        # The other items take the lowest correction, so that they stay behind the shortlist.
        lowest = amounts.min() if len(amounts) else lowest
        partial, bounds, ceilings = search.partial, search.bounds, search.ceilings
        for at, row in enumerate(rows):
            partial[row] += amounts[at] - lowest
            bounds[row] += (amounts[at] - lowest) * (1 + _ROUNDING)
            ceilings[row // BLOCK] = max(ceilings[row // BLOCK], bounds[row])
    return lowest


@kernel
def start_search(items: ItemArrays, scoring: Scoring, blocked: Feedback, dots: Floats) -> Search:
    taste, norms, length = scoring.profile.tastes[-1], items.signatures.norms, np.float32(0)
    for value in taste:
        length += value * value
    length = np.float32(np.sqrt(length))
    sums = personal_sums(items, scoring, blocked)
    ceilings = partial_ceilings(items, scoring, sums)
    add_dot_ceilings(ceilings, items.cones, items.norm_extremes, taste, length)
    for row in range(len(dots)):
        dots[row] += _ROUNDING * length * norms[row]
    planes = items.signatures.planes
    probe = probe_of(taste, length, planes[:0] if len(dots) else planes)
    read, partial = np.zeros(len(ceilings), np.bool_), np.empty_like(norms)
    bounds = dots if len(dots) else np.empty_like(norms)
    return Search(sums, ceilings, read, partial, bounds, len(dots) > 0, probe, length)


@kernel
def shortlist(
    items: ItemArrays, scoring: Scoring, search: Search, allowed: Flags, depth: Any
) -> Rows:
    """The top of the linear score. It leaves alpha out, so that no relevance depends on alpha."""
    no_push = Mix(1.0, 0.0, scoring.bias, scoring.bias_extremes)
    return retrieve(items, scoring, search, no_push, allowed, depth)[:, 2].astype(np.int32)


@kernel
def retrieve(
    items: ItemArrays, scoring: Scoring, search: Search, mix: Mix, allowed: Flags, k: int
) -> Doubles:
    """The blocks go in rounds, highest ceilings first, until none is left that reaches the bar."""
    share, push = np.float32(mix.relevance_share), np.float32(mix.push)
    ceilings, weights = search.ceilings, mix.extremes[HIGHEST if push > 0 else LOWEST]
    waiting = np.full(block_count(len(ceilings)) * BLOCK, -np.inf, np.float32)
    for block in range(len(ceilings)):
        waiting[block] = _at_most(share, ceilings[block], push, weights[block], _CEILING_ROUNDING)

    heap, wanted = np.full((k, 3), -np.inf), max(_FIRST_BLOCKS, k // 4)
    taste, partial, size = scoring.profile.tastes[-1], search.partial, _BLOCKS_AT_ONCE * BLOCK
    bounds, places = np.empty(size, np.float32), np.empty(size, np.int32)
    runs = np.empty((_BLOCKS_AT_ONCE, 2), np.int32)
    while _count_from(waiting, _bar(heap)):
        blocks = _take_highest(waiting, _bar(heap), wanted)
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            some, kept = blocks[start : start + _BLOCKS_AT_ONCE], 0
            _read(items, scoring, search, allowed, some, runs)
            for each in some:  # Their ceilings are lower now.
                some[kept] = each
                most = _at_most(share, ceilings[each], push, weights[each], _ROUNDING)
                kept += int(most >= _bar(heap))
            some, filled = some[:kept], bounds[: kept * BLOCK]
            _fill_bounds(filled, search.bounds, mix, some)
            if kept and heap[0, 2] < 0:  # Set the bar near its final height, so that few reach it.
                first = _promising(filled, k)
                _offer(heap, items.vectors, taste, partial, mix, some, bounds, first)
            reaching = places[: _find_from(filled, _bar(heap), places)]
            _offer(heap, items.vectors, taste, partial, mix, some, bounds, reaching)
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
    blocks = np.empty(count + 1, np.int32)
    blocks = blocks[: _find_from(waiting, level, blocks)]
    for taken in blocks:
        waiting[taken] = -np.inf
    return blocks


@kernel_in_place
def _count_from(values: Floats, level: np.float32) -> np.int32:
    count = np.int32(0)
    for at in range(len(values)):
        count = np.int32(count + (values[at] >= level))
    return count


@kernel
def _at_most(
    share: np.float32, score: np.float32, push: np.float32, weight: np.float32, slack: np.float32
) -> np.float32:
    """A final score, with room for rounding. A barred item stays barred."""
    most = mixed(share, score, push, weight) + slack * (abs(share * score) + abs(push * weight))
    return most if score > _LEAST else np.float32(-np.inf)


@kernel_in_place
def _read(
    items: ItemArrays, scoring: Scoring, search: Search, allowed: Flags, blocks: Rows, room: Rows
) -> None:
    """Those of the blocks that are not read yet. Each ceiling falls to its best item's bound."""
    ceilings, read, partial, bounds = search.ceilings, search.read, search.partial, search.bounds
    count = 0
    for block in blocks:
        if not read[block]:
            useful = False
            for row in rows_in(block, len(allowed)):
                useful |= allowed[row]
            read[block], ceilings[block] = True, -np.inf
            if useful and count and room[count - 1, 1] == block:
                room[count - 1, 1] += 1
            elif useful:
                room[count, 0], room[count, 1] = block, block + 1
                count += 1
    runs = room[:count]  # A loop over a long run has less to set up than one for each block.
    fill_partial_scores(partial, items, scoring, search.sums, runs)
    if not search.has_dots:
        fill_dot_bounds(bounds, items.signatures, search.probe, search.length, runs)
    for at in range(count):
        for row in rows_of_run(runs, at, len(allowed)):
            dot, rest = bounds[row], partial[row]
            bound = dot + rest + _ROUNDING * (abs(dot) + abs(rest))
            bounds[row] = bound if allowed[row] & (rest > _LEAST) else np.float32(-np.inf)
        for each in range(runs[at, 0], runs[at, 1]):
            ceilings[each] = highest_in(bounds, each)


@kernel_in_place
def _fill_bounds(bounds: Floats, linear: Floats, mix: Mix, blocks: Rows) -> None:
    """On the final scores of these blocks' items, end to end."""
    share, push, weights = np.float32(mix.relevance_share), np.float32(mix.push), mix.weights
    for at, block in enumerate(blocks):
        shift = np.uint64((block - at) * BLOCK)
        for row in rows_in(block, len(linear)):
            bounds[row - shift] = _at_most(share, linear[row], push, weights[row], _ROUNDING)
        for past in range(len(linear), (block + 1) * BLOCK):
            bounds[np.uint64(past) - shift] = -np.inf


@kernel_in_place
def _offer(
    heap: Doubles,
    item_vectors: Vectors,
    taste: Floats,
    partial: Floats,
    mix: Mix,
    blocks: Rows,
    bounds: Floats,
    places: Rows,
) -> None:
    """Score in full each of these items whose bound reaches the bar. The heap keeps the best."""
    (vectors, shared, shared_of), (relevance_share, push, weights, _) = item_vectors, mix
    width, size = len(taste) if taste.any() else 0, np.uint64(BLOCK)

    def row_at(place: np.uint64) -> np.uint64:
        return np.uint64(np.uint64(blocks[place // size]) * size + place % size)

    for at in range(-_LOOK_AHEAD, len(places)):
        if at + _LOOK_AHEAD < len(places):
            ahead = np.uint64(places[at + _LOOK_AHEAD])
            if bounds[ahead] >= _bar(heap):
                fetch_row(vectors.ctypes.data, width, int(np.int64(row_at(ahead))))
        if at < 0 or bounds[places[at]] < _bar(heap):
            continue
        place = np.uint64(places[at])
        row, dot = row_at(place), np.float32(0)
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


@kernel_in_place
def _find_from(bounds: Floats, bar: np.float32, places: Rows) -> int:
    """Write down the places whose bounds reach the bar, and give their number."""
    found = 0
    for block in range(len(bounds) // BLOCK):
        over = False
        for place in rows_in(block, len(bounds)):
            over |= bounds[place] >= bar
        for place in rows_in(block, len(bounds) if over else 0):
            places[np.uint64(found)] = place
            found += int(bounds[place] >= bar)
    return found


@kernel
def _promising(bounds: Floats, k: int) -> Rows:
    """Deal the items into piles, and take the highest of each. Good items often have close rows."""
    piles = min(max(3 * k, 64), len(bounds))
    peaks, rows = np.empty(piles, np.float32), np.empty(piles, np.int32)
    for pile in range(piles):
        peaks[pile], rows[pile] = bounds[pile], pile
    for start in range(piles, len(bounds), piles):
        dealt = bounds[start : start + piles]
        for pile in range(np.uint64(len(dealt))):
            bound, peak, row = dealt[pile], peaks[pile], rows[pile]
            change = np.int32(np.int32(start + np.int64(pile)) - row)
            peaks[pile], rows[pile] = max(peak, bound), row + change * np.int32(bound > peak)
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
