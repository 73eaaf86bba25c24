"""Items in blocks of consecutive rows, so that a search can pass over a whole block unread.

Search engines know this as block-max pruning. It is right for any order of the rows, and passes
over the most when items of like popularity lie together.
"""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Flags, Floats, Rows
from fairtail.compute import kernel, kernel_in_place

BLOCK = 64
LOWEST, HIGHEST = range(2)


@kernel
def block_count(items: int) -> int:
    return (items + BLOCK - 1) // BLOCK


@kernel
def rows_in(block: int, items: int) -> range:
    """They are unsigned, which spares numba a check on each index and lets it use SIMD."""
    return range(np.uint64(block * BLOCK), np.uint64(min(block * BLOCK + BLOCK, items)))


@kernel
def extremes_of(values: Floats) -> Floats:
    """A line for each of LOWEST and HIGHEST, and a column for each block.

    >>> extremes_of(np.arange(70, dtype=np.float32)).tolist()
    [[0.0, 64.0], [63.0, 69.0]]
    """
    extremes = np.empty((2, block_count(len(values))), np.float32)
    refresh_extremes(extremes, values, np.arange(0, len(values), BLOCK, dtype=np.int32))
    return extremes


@kernel_in_place
def refresh_extremes(extremes: Floats, values: Floats, changed: Rows) -> None:
    """After the values of these rows have changed."""
    bits = values.view(np.int32)
    for first in changed:
        block, lowest, highest = first // BLOCK, np.int32(2**31 - 1), np.int32(-(2**31))
        for row in rows_in(block, len(values)):
            lowest, highest = min(lowest, _ordered(bits[row])), max(highest, _ordered(bits[row]))
        extremes[LOWEST, block] = np.int32(_ordered(lowest)).view(np.float32)
        extremes[HIGHEST, block] = np.int32(_ordered(highest)).view(np.float32)


@kernel_in_place
def highest_in(values: Floats, block: int) -> np.float32:
    bits, highest = values.view(np.int32), np.int32(-(2**31))
    for row in rows_in(block, len(values)):
        highest = max(highest, _ordered(bits[row]))
    return np.int32(_ordered(highest)).view(np.float32)


@kernel
def _ordered(bits: np.int32) -> np.int32:
    """A float's bits as an integer of the same order, or back. SIMD finds only integers' maxima."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


class Sums(NamedTuple):
    """Sums for each item, of which most stay 0. A block is cleared only when it is first used."""

    values: Floats  # Lines by items. Where a block is not in use, they are junk.
    in_use: Flags  # Lines by blocks.


@kernel
def no_sums(lines: int, items: int) -> Sums:
    blocks = block_count(items)
    return Sums(np.empty((lines, blocks * BLOCK), np.float32), np.zeros((lines, blocks), np.bool_))


@kernel_in_place
def add_to(values: Floats, in_use: Flags, row: int | np.uint32, amount: np.float32) -> None:
    """For one line of `Sums`."""
    at = np.uint64(row)
    block = at // np.uint64(BLOCK)
    if not in_use[block]:
        in_use[block] = True
        for place in range(np.uint64(BLOCK)):
            values[block * np.uint64(BLOCK) + place] = 0
    values[at] += amount


@kernel
def blocks_in_use(in_use: Flags) -> Rows:
    """Of one line of `Sums`. Long stretches have none, and SIMD passes over those."""
    blocks, found = np.empty(len(in_use) + 1, np.int32), 0
    for stretch in range(block_count(len(in_use))):
        some = False
        for block in rows_in(stretch, len(in_use)):
            some |= in_use[block]
        for block in rows_in(stretch, len(in_use) if some else 0):
            blocks[np.uint64(found)] = block
            found += in_use[block]
    return blocks[:found]


@kernel_in_place
def sum_of(sums: Sums, line: int, row: int) -> np.float32:
    return np.float32(sums.values[line, row] if sums.in_use[line, row // BLOCK] else 0)


@kernel_in_place
def highest_sum(bits: Rows, block: int) -> np.float32:
    """Of a block in use, and at least 0. `bits` is one line of `Sums`, viewed as integers."""
    highest = np.int32(0)
    for place in range(np.uint64(BLOCK)):
        highest = max(highest, bits[np.uint64(block * BLOCK) + place])
    return np.int32(highest).view(np.float32)
