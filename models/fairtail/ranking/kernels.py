"""Top-k over the whole catalogue, without reading most of its vectors.

One vectorised pass puts a ceiling on every item's score, from its signature. Only an item whose
ceiling could enter the list is scored in float32. At the `SURE` margin a ceiling is too low for
one item in 30,000, and that matters only if the item makes the list by less than the shortfall.
"""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags, Floats, Rows
from fairtail.compute import kernel
from fairtail.ranking.signatures import Words, count_bits, signature_of

RECENT_LIKES = 500
SURE = 4.0
_BLOCK = 1024


class Items(NamedTuple):
    """The model's items come first. Newer ones share a vector for each set of categories."""

    vectors: Floats
    newer_vectors: Floats
    newer_vector_of: Rows
    planes: Floats
    sigmas: float  # The ceilings' margin, in standard deviations of a signature's error.
    signatures: Words  # This, `norm` and `bias` cover the newer items too.
    norm: Floats
    bias: Floats
    starts: Counts  # From here on, the fields of `Neighbours`.
    target: Rows
    weight: Floats
    gain: float


class Mix(NamedTuple):
    """An item's final score is `relevance_share * score + alpha * weights[item]`."""

    relevance_share: float
    alpha: float
    weights: Floats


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
def _ceilings(items: Items, mix: Mix, allowed: Flags, vector: Floats, sums: Floats) -> Floats:
    """The most that each item's final score can be; minus infinity where it is not allowed."""
    single = np.float32
    words, bits = signature_of(vector, items.planes), max(len(items.planes), 1)
    per_bit, doubt = single(np.pi / bits), single(items.sigmas * np.pi / 2 / np.sqrt(bits))
    length = single(0)
    for value in vector:
        length += value * value
    length = np.sqrt(length)
    share, alpha = single(mix.relevance_share), single(mix.alpha)
    gain = single(items.gain * np.log(2.0))

    ceilings = np.empty(len(sums), np.float32)
    differing, lifted = np.empty(_BLOCK, np.int32), np.empty(_BLOCK, np.float32)
    lifted_bits = lifted.view(np.int32)
    for start in range(0, len(sums), _BLOCK):
        part, size = slice(start, start + _BLOCK), min(_BLOCK, len(sums) - start)
        near, norm, bias = sums[part], items.norm[part], items.bias[part]
        weights, open_, ceiling = mix.weights[part], allowed[part], ceilings[part]
        for at in range(size):
            differing[at], lifted[at] = 0, single(1) + single(100) * near[at]
        for index in range(len(words)):
            word, theirs = words[index], items.signatures[index][part]
            for at in range(size):
                differing[at] += np.int32(count_bits(word ^ theirs[at]))
        for at in range(size):
            angle = max(single(differing[at]) * per_bit - doubt, single(0))
            square = angle * angle
            cosine = single(1) + square * (square * single(1 / 24) - single(0.5))  # From above.
            # A float's bits, read as a number, lie within 0.087 under its base-2 logarithm.
            log2 = single(lifted_bits[at]) * single(2.0**-23) - single(127 - 0.087)
            score = length * norm[at] * cosine + bias[at] + gain * log2
            relevance, push = share * score, alpha * weights[at]
            rounding = single(1e-5) * (abs(relevance) + abs(push))
            ceiling[at] = relevance + push + rounding if open_[at] else single(-np.inf)
    return ceilings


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
    liked: Rows,
    strength: Floats,
    blocked: Rows,
    k: int,
) -> Doubles:
    """Up to k entries of (final score, model score, row), best first. Ties follow that order."""
    sums = neighbour_sums(items, liked, strength)
    ceilings = _ceilings(items, mix, allowed, vector, sums)
    for row in blocked:
        ceilings[row] = -np.inf
    vectors, newer_vectors, newer_vector_of = items[:3]
    bias, weights = items.bias, mix.weights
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
        score = np.float64(dot) + bias[row]
        if sums[row]:
            score += items.gain * np.log(np.float32(1 + 100 * sums[row]))
        mixed = mix.relevance_share * score + mix.alpha * weights[row]
        if _outranks(mixed, score, np.float64(row), heap, 0):
            _replace_worst(heap, k, mixed, score, np.float64(row))
        ceilings[row] = -np.inf

    # The most promising item of each stretch goes first. That sets the bar near its final height,
    # so the sweep that follows can pass over most items, and over whole stretches.
    stretch = min(len(ceilings) // (3 * k) + 1, 256)
    peaks = np.empty(-(-len(ceilings) // stretch), np.float32)
    for index in range(len(peaks)):
        best, peak = np.uint64(0), np.float32(-np.inf)
        stop = min((index + 1) * stretch, len(ceilings))
        for row in range(np.uint64(index * stretch), np.uint64(stop)):
            if ceilings[row] > peak:
                best, peak = row, ceilings[row]
        peaks[index] = peak
        if peak > -np.inf and peak >= heap[0, 0]:
            score_in_full(best)
    for index in range(len(peaks)):
        bar = max(np.float32(heap[0, 0]), np.float32(-3e38))
        stop = min((index + 1) * stretch, len(ceilings)) if peaks[index] >= bar else 0
        for row in range(np.uint64(index * stretch), np.uint64(stop)):
            if ceilings[row] >= bar:
                score_in_full(row)

    found = k
    for size in range(k - 1, -1, -1):
        worst = heap[0, 0], heap[0, 1], heap[0, 2]
        _replace_worst(heap, size, heap[size, 0], heap[size, 1], heap[size, 2])
        heap[size, 0], heap[size, 1], heap[size, 2] = worst
        found -= worst[2] < 0
    return heap[:found]
