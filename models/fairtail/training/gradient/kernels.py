"""The CPU's loops over triples of a user, a liked item and a negative item.

`triples` has those three lines, and `scores` and `slopes` one line for each of the two items. Rows
are read as unsigned, which spares numba its test for negative indices.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from fairtail.arrays import Floats, Rows
from fairtail.compute import kernel, kernel_in_place

_LOOK_AHEAD = 4
_CACHE_LINE = 64


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        read, keep, data = number(0), number(3), number(1)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), read, keep, data])

    return numba.void(numba.int64), generate


@kernel
def _fetch_row(address: int, width: int, row: int) -> None:
    """Items come in random order, so without this the loops mostly wait for memory."""
    for offset in range(0, width * 4, _CACHE_LINE):
        _prefetch(np.int64(address) + row * width * 4 + offset)


@kernel_in_place
def score_triples(
    users: Floats, items: Floats, triples: Rows, scores: Floats, start: int, stop: int
) -> None:
    address, width = items.ctypes.data, items.shape[1]
    for at in range(start, stop):
        for line in (1, 2):
            _fetch_row(address, width, triples[line, min(at + _LOOK_AHEAD, stop - 1)])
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
            _fetch_row(address, width, triples[line, min(at + _LOOK_AHEAD, stop - 1)])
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
                _fetch_row(address, width, ahead)
            if first <= item < last:
                slope = slopes[line - 1, at]
                for axis in range(width):
                    out[item, axis] += slope * users[user, axis]
