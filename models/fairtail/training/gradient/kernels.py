"""The CPU's loops over triples of a user, a liked item and a negative item.

`triples` has those three lines, and `scores` and `slopes` one line for each of the two items. Rows
are read as unsigned, which spares numba its test for negative indices.
"""

import numpy as np

from fairtail.arrays import Floats, Rows
from fairtail.compute import fetch_row, kernel_in_place

_LOOK_AHEAD = 4


@kernel_in_place
def score_triples(
    users: Floats, items: Floats, triples: Rows, scores: Floats, start: int, stop: int
) -> None:
    address, width = items.ctypes.data, items.shape[1]
    for at in range(start, stop):
        for line in (1, 2):
            fetch_row(address, width, triples[line, min(at + _LOOK_AHEAD, stop - 1)])
        user = np.uint32(triples[0, at])
        liked, negative = np.uint32(triples[1, at]), np.uint32(triples[2, at])
        first = second = np.float32(0)
        for axis in range(width):
            first += users[user, axis] * items[liked, axis]
            second += users[user, axis] * items[negative, axis]
        scores[0, at], scores[1, at] = first, second


@kernel_in_place
def user_gradients(
    slopes: Floats, items: Floats, triples: Rows, out: Floats, first: int, last: int
) -> None:
    """Fill the rows of `out` from `first` to `last`."""
    address, width = items.ctypes.data, items.shape[1]
    out[first:last] = 0
    start, stop = int(np.searchsorted(triples[0], first)), int(np.searchsorted(triples[0], last))
    for at in range(start, stop):
        for line in (1, 2):
            fetch_row(address, width, triples[line, min(at + _LOOK_AHEAD, stop - 1)])
        user = np.uint32(triples[0, at])
        liked, negative = np.uint32(triples[1, at]), np.uint32(triples[2, at])
        up, down = slopes[0, at], slopes[1, at]
        for axis in range(width):
            out[user, axis] += up * items[liked, axis] + down * items[negative, axis]


@kernel_in_place
def item_gradients(
    slopes: Floats, users: Floats, triples: Rows, out: Floats, first: int, last: int
) -> None:
    """Fill the rows of `out` from `first` to `last`."""
    address, width, length = out.ctypes.data, out.shape[1], triples.shape[1]
    out[first:last] = 0
    for at in range(length):
        user = np.uint32(triples[0, at])
        for line in (1, 2):
            item, ahead = (
                np.uint32(triples[line, at]),
                triples[line, min(at + _LOOK_AHEAD, length - 1)],
            )
            if first <= ahead < last:
                fetch_row(address, width, ahead)
            if first <= item < last:
                slope = slopes[line - 1, at]
                for axis in range(width):
                    out[item, axis] += slope * users[user, axis]
