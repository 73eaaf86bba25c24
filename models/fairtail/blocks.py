"""Items in blocks of consecutive rows, so that a search can pass over a whole block unread.

Search engines know this as block-max pruning. It is right for any order of the rows, and passes
over the most when items of like popularity lie together.
"""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Floats, Rows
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


@kernel
def rows_of_run(runs: Rows, at: int, items: int) -> range:
    """Each line of `runs` has a first block, and the one after the last."""
    return range(np.uint64(runs[at, 0] * BLOCK), np.uint64(min(runs[at, 1] * BLOCK, items)))


class Sums(NamedTuple):
    """Lines of sums for each item, of which most stay 0.

    A block gets a *slot* when it is first used. So the few in use lie together, in the cache.
    """

    values: Floats  # Lines by slots of BLOCK places. Slot 0 stays 0, for every unused block.
    slots: Rows  # Lines by blocks.
    blocks: Rows  # Lines by slots. Slot 0 has their number instead.


@kernel
def no_sums(lines: int, items: int) -> Sums:
    blocks = block_count(items)
    values = np.empty((lines, (blocks + 1) * BLOCK), np.float32)
    sums = Sums(
        values, np.zeros((lines, blocks), np.int32), np.empty((lines, blocks + 1), np.int32)
    )
    for line in range(lines):
        sums.blocks[line, 0] = 0
        for place in range(BLOCK):
            values[line, place] = 0
    return sums


@kernel_in_place
def use_every_block(sums: Sums, line: int) -> None:
    """Of an unused line. Each item's sum is then one slot past its row, with no need to look."""
    for block in range(sums.slots.shape[1]):
        sums.slots[line, block], sums.blocks[line, block + 1] = block + 1, block
    values, sums.blocks[line, 0] = sums.values[line], sums.slots.shape[1]
    for place in range(len(values)):
        values[place] = 0


@kernel_in_place
def place_for(sums: Sums, line: int, row: int | np.uint32) -> np.uint64:
    """Where this item's sum is in its line of `values`, to be changed there."""
    at, size, own = np.uint64(row), np.uint64(BLOCK), np.uint64(line)
    slot = np.uint64(np.uint32(sums.slots[own, at // size]))
    if not slot:
        slot = np.uint64(sums.blocks[own, 0] + 1)
        sums.blocks[own, 0] = sums.slots[own, at // size] = slot
        sums.blocks[own, slot] = at // size
        for place in range(size):
            sums.values[own, slot * size + place] = 0
    return np.uint64(slot * size + at % size)


@kernel_in_place
def add_to(sums: Sums, line: int, row: int | np.uint32, amount: np.float32) -> None:
    sums.values[np.uint64(line), place_for(sums, line, row)] += amount


@kernel_in_place
def sum_of(sums: Sums, line: int, row: int) -> np.float32:
    return np.float32(sums.values[line, sums.slots[line, row // BLOCK] * BLOCK + row % BLOCK])


@kernel
def highest_sums(sums: Sums, line: int) -> Floats:
    """For each slot in use, from 1 on, and at least 0."""
    bits, highest = sums.values[line].view(np.int32), np.empty(sums.blocks[line, 0], np.int32)
    for slot in range(np.uint64(len(highest))):
        top = np.int32(0)
        for place in rows_in(int(np.int64(slot)) + 1, len(bits)):
            top = max(top, bits[place])
        highest[slot] = top
    return highest.view(np.float32)
