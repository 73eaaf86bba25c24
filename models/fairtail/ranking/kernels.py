"""Exact top-k over the whole catalogue, reading as little of it as two bounds allow.

An item is first judged by the length of its vector, then by its 8-bit codes. Only one that could
still enter the list is scored in float32, so the result is that of scoring everything.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairtail.arrays import Counts, Doubles, Flags, Floats, Rows
from fairtail.compute import kernel

RECENT_LIKES = 500
_USER_LEVELS = 16_383  # With 512 dimensions of 8 bits, sums stay within 32 bits.
_SETTLED = np.float32(-1)


class Items(NamedTuple):
    """The model's items come first. Newer ones share a vector for each set of categories."""

    vectors: Floats
    codes: NDArray[np.int8]
    step: Floats
    error: Floats
    norm: Floats  # This and `bias` cover the newer items too.
    bias: Floats
    newer_vectors: Floats
    newer_vector_of: Rows
    starts: Counts  # From here on, the fields of `Neighbours`.
    target: Rows
    weight: Floats
    log_gain: float
    linear_gain: float


class Mix(NamedTuple):
    """An item's final score is `relevance_share * score + alpha * weights[item]`."""

    relevance_share: float
    alpha: float
    weights: Floats


@kernel
def neighbour_sums(items: Items, liked: Rows, strength: Floats) -> tuple[Floats, Rows]:
    """Each item's neighbour sum over the recent likes, and the rows where it is not 0."""
    sums = np.zeros(len(items.bias), np.float32)
    first = max(len(liked) - RECENT_LIKES, 0)
    count, total, links = len(liked) - first, 0.0, 0
    for position in range(first, len(liked)):
        total += strength[position]
        if liked[position] < len(items.vectors):
            links += items.starts[liked[position] + 1] - items.starts[liked[position]]
    touched = np.empty(min(links, len(sums)) + 1, np.int32)
    found = 0
    for position in range(first, len(liked)):
        row = liked[position]
        if row >= len(items.vectors):
            continue
        share = np.float32(strength[position] * count / total / np.sqrt(1.0 + count))
        for link in range(np.uint64(items.starts[row]), np.uint64(items.starts[row + 1])):
            target = np.uint32(items.target[link])
            touched[found] = target
            found += sums[target] == 0
            sums[target] += max(share * items.weight[link], np.float32(1e-30))
    return sums, touched[:found]


@kernel
def _sift_down(heap: Doubles, size: int, mixed: float, score: float, row: float) -> None:
    """Put an entry in place of the root. Entries are (mixed, score, row); the root is the worst."""
    at = 0
    while (child := 2 * at + 1) < size:
        if child + 1 < size and _outranks(heap, child, heap, child + 1):
            child += 1
        if (mixed, score, -row) <= (heap[child, 0], heap[child, 1], -heap[child, 2]):
            break
        heap[at, 0], heap[at, 1], heap[at, 2] = heap[child, 0], heap[child, 1], heap[child, 2]
        at = child
    heap[at, 0], heap[at, 1], heap[at, 2] = mixed, score, row


@kernel
def _outranks(left: Doubles, i: int, right: Doubles, j: int) -> bool:
    return (left[i, 0], left[i, 1], -left[i, 2]) > (right[j, 0], right[j, 1], -right[j, 2])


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
    """Up to k entries of (final score, model score, row), best first."""
    vectors, codes, step, error, norm, bias = items[:6]
    share, alpha, weights = mix
    sums, touched = neighbour_sums(items, liked, strength)
    for row in blocked:
        sums[row] = _SETTLED

    width, length, largest = len(vector), 0.0, 1e-20
    for value in vector:
        length += value * value
        largest = max(largest, abs(value))
    length = np.sqrt(length)
    user_step = largest / _USER_LEVELS
    user_codes = np.empty(width, np.int16)
    for axis in range(width):
        user_codes[axis] = np.rint(vector[axis] / user_step)
    # Covers the user's own codes, and float32 rounding.
    slack = user_step * np.sqrt(width) + 1e-5 * length

    heap = np.full((k, 3), -np.inf)
    bar, score_bar = -np.inf, -np.inf
    # Neighbours of the history go first: they set a high bar, which most other items fall under.
    for turn in range(len(touched) + len(bias)):
        row = np.uint32(touched[turn] if turn < len(touched) else turn - len(touched))
        rest, push = np.float64(bias[row]), alpha * weights[row]
        if turn < len(touched):
            near = sums[row]
            if near == _SETTLED:
                continue
            rest += items.log_gain * np.log(np.float32(1 + 100 * near)) + items.linear_gain * near
        bound = rest + (length + slack) * norm[row]
        if (share * bound + push, bound) < (bar, score_bar):
            continue
        if not allowed[row] or (turn >= len(touched) and sums[row] != 0):
            continue
        dot = np.float32(0)
        if row >= len(vectors):
            for axis in range(width):
                dot += (
                    vector[axis]
                    * items.newer_vectors[items.newer_vector_of[row - len(vectors)], axis]
                )
        else:
            rough = np.int32(0)
            for axis in range(width):
                rough = np.int32(rough + np.int32(codes[row, axis]) * np.int32(user_codes[axis]))
            bound = rest + rough * user_step * step[row] + length * error[row] + slack * norm[row]
            if (share * bound + push, bound) < (bar, score_bar):
                continue
            for axis in range(width):
                dot += vector[axis] * vectors[row, axis]
        score = rest + dot
        if (share * score + push, score, -np.float64(row)) > (bar, score_bar, -heap[0, 2]):
            _sift_down(heap, k, share * score + push, score, np.float64(row))
            bar, score_bar = heap[0, 0], heap[0, 1]

    found = k
    for size in range(k - 1, -1, -1):
        worst = heap[0, 0], heap[0, 1], heap[0, 2]
        _sift_down(heap, size, heap[size, 0], heap[size, 1], heap[size, 2])
        heap[size, 0], heap[size, 1], heap[size, 2] = worst
        found -= worst[2] < 0
    return heap[:found]
