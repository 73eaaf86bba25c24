"""Top-k over the whole catalogue. Only an item whose ceiling could enter the list is scored."""

import numpy as np

from fairtail.arrays import Doubles, Flags, Floats, Rows
from fairtail.compute import kernel
from fairtail.ranking.ceilings import score_ceilings
from fairtail.ranking.items import Items, Mix

RECENT_LIKES = 500
_STRETCH = 64


@kernel
def offset_share(likes: int, usual_likes: float) -> np.float32:
    """How much of each item's offset goes into the scores of a user with this many likes.

    A keen user has many good items, so to give up one for a fairer one costs them little. A steeper
    rule would buy still more for the same NDCG, but with the hits of those who click the most.
    """
    return np.float32((min(likes, RECENT_LIKES) / usual_likes) ** 0.25)


@kernel
def neighbour_sums(items: Items, liked: Rows, strength: Floats) -> Floats:
    """Over the recent likes, each by its strength against the others, over sqrt(1 + likes)."""
    sums = np.zeros(len(items.bias), np.float32)
    starts, target, weight = items.starts, items.target, items.weight
    first = max(len(liked) - RECENT_LIKES, 0)
    count, total = len(liked) - first, 0.0
    for position in range(first, len(liked)):
        total += strength[position]
    for position in range(first, len(liked)):
        row = liked[position]
        if row < len(items.vectors):
            share = np.float32(strength[position] * count / total / np.sqrt(1.0 + count))
            for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums[np.uint32(target[link])] += share * weight[link]
    return sums


@kernel
def neighbour_links(items: Items, liked: Rows, listed: Rows) -> Floats:
    """The weight from each liked item (a column) to each listed one (a line)."""
    line_of = np.zeros(len(items.bias), np.int32)
    for line, row in enumerate(listed):
        line_of[row] = line + 1
    links = np.zeros((len(listed) + 1, len(liked)), np.float32)  # Line 0 takes the unlisted.
    for column, row in enumerate(liked):
        if row < len(items.vectors):
            for link in range(items.starts[row], items.starts[row + 1]):
                links[line_of[items.target[link]], column] = items.weight[link]
    return links[1:]


@kernel
def _promising(ceilings: Floats, k: int) -> Rows:
    """Deal the items into piles, and take the highest of each. Good items often have close rows."""
    piles = min(max(3 * k, 64), len(ceilings))
    peaks, rows = np.empty(piles, np.float32), np.empty(piles, np.int32)
    for pile in range(piles):
        peaks[pile], rows[pile] = ceilings[pile], pile
    for start in range(piles, len(ceilings), piles):
        for pile in range(np.uint64(min(piles, len(ceilings) - start))):
            row = np.uint64(start) + pile
            higher = ceilings[row] > peaks[pile]
            peaks[pile] = ceilings[row] if higher else peaks[pile]
            rows[pile] = np.int32(row) if higher else rows[pile]
    return rows


@kernel
def _outranks(mixed: float, score: float, row: float, heap: Doubles, at: int) -> bool:
    if mixed != heap[at, 0]:
        return bool(mixed > heap[at, 0])
    return bool(score > heap[at, 1] if score != heap[at, 1] else row < heap[at, 2])


@kernel
def _replace_worst(heap: Doubles, size: int, mixed: float, score: float, row: float) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _outranks(heap[child, 0], heap[child, 1], heap[child, 2], heap, child + 1)
        if not _outranks(mixed, score, row, heap, child):
            break
        heap[at, 0], heap[at, 1], heap[at, 2] = heap[child, 0], heap[child, 1], heap[child, 2]
        at = child
    heap[at, 0], heap[at, 1], heap[at, 2] = mixed, score, row


@kernel
def top_items(
    items: Items,
    mix: Mix,
    allowed: Flags,
    vector: Floats,
    dots: Floats,
    liked: Rows,
    strength: Floats,
    blocked: Rows,
    k: int,
) -> Doubles:
    """Up to k entries of (final score, model score, row), best first. Ties follow that order.

    `dots` is empty, or holds every item's dot product, to use in place of the signatures. It is
    overwritten.
    """
    sums = neighbour_sums(items, liked, strength)
    share = offset_share(len(liked), items.usual_likes)
    ceilings = score_ceilings(items, mix, allowed, vector, dots, sums, share)
    for row in blocked:
        ceilings[row] = -np.inf
    vectors, newer_vectors, newer_vector_of = items[:3]
    bias, offsets, weights = items.bias, items.offsets, mix.weights
    heap = np.full((k, 3), -np.inf)

    def score_in_full(row: np.uint64) -> None:
        dot = np.float32(0)
        if row < len(vectors):
            for axis in range(len(vector)):
                dot += vector[axis] * vectors[row, axis]
        else:
            shared = newer_vector_of[np.int64(row) - len(vectors)]
            for axis in range(len(vector)):
                dot += vector[axis] * newer_vectors[shared, axis]
        score = np.float64(dot) + bias[row] + share * offsets[row]
        if sums[row]:
            score += items.gain * np.log(np.float32(1 + 100 * sums[row]))
        mixed = mix.relevance_share * score + mix.alpha * weights[row]
        if _outranks(mixed, score, np.float64(row), heap, 0):
            _replace_worst(heap, k, mixed, score, np.float64(row))
        ceilings[row] = -np.inf

    # The most promising items go first. That sets the bar near its final height, so the sweep that
    # follows can pass over nearly everything.
    for row in _promising(ceilings, k):
        if ceilings[row] > -np.inf and ceilings[row] >= heap[0, 0]:
            score_in_full(np.uint64(row))
    for start in range(0, len(ceilings), _STRETCH):
        bar, over = max(np.float32(heap[0, 0]), np.float32(-3e38)), False
        stretch = range(np.uint64(start), np.uint64(min(start + _STRETCH, len(ceilings))))
        for at in stretch:
            over |= ceilings[at] >= bar
        if over:
            for at in range(np.uint64(start), np.uint64(min(start + _STRETCH, len(ceilings)))):
                if ceilings[at] >= bar:
                    score_in_full(np.uint64(at))

    found = k
    for size in range(k - 1, -1, -1):
        worst = heap[0, 0], heap[0, 1], heap[0, 2]
        _replace_worst(heap, size, heap[size, 0], heap[size, 1], heap[size, 2])
        heap[size, 0], heap[size, 1], heap[size, 2] = worst
        found -= worst[2] < 0
    return heap[:found]
