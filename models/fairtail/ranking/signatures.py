"""A few hundred bits for each vector, from which its angle to another can be bounded.

Each bit says on which side of a random plane the vector lies. Two vectors at an angle t differ in
each bit with probability t / pi (Charikar 2002).
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fairtail.arrays import Floats
from fairtail.compute import in_blocks, kernel

Words = NDArray[np.uint64]


@cache
def planes_for(width: int) -> Floats:
    """Wider vectors cost more to score in full, so they are worth a tighter bound."""
    bits = 0 if width == 0 else 256 if width <= 128 else 512
    return np.random.default_rng(0).standard_normal((bits, width), np.float32)


def signatures_of(vectors: Floats) -> Words:
    """Words by vectors: that way round, one word of many items is compared at once."""
    planes = planes_for(vectors.shape[1])
    words = np.empty((len(planes) // 64, len(vectors)), np.uint64)

    def fill(start: int, stop: int) -> None:
        sides = np.packbits(vectors[start:stop] @ planes.T > 0, axis=1, bitorder="little")
        words[:, start:stop] = sides.view("<u8").T

    in_blocks(fill, len(vectors) if len(planes) else 0, 8192)
    return words


@kernel
def signature_of(vector: Floats, planes: Floats) -> Words:
    words = np.zeros(len(planes) // 64, np.uint64)
    for bit in range(len(planes)):
        side = np.float32(0)
        for axis in range(len(vector)):
            side += planes[bit, axis] * vector[axis]
        words[bit >> 6] |= np.uint64(side > 0) << np.uint64(bit & 63)
    return words


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_context: Any, _word: Any) -> Any:
    """The processor's population count, which numba does not expose."""
    return types.uint64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])
