"""The most that each item's dot product can be, from one pass that reads no item vector.

Each vector has a *signature* of a few hundred bits, which say on which side of a random plane it
lies. Two vectors at an angle t differ in each bit with probability t / pi (Charikar 2002). A bound
is too low for one item in 30,000. That matters only if the item makes the list, and by less than
the shortfall.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fairtail.arrays import Floats, Rows
from fairtail.blocks import rows_in
from fairtail.compute import in_blocks, kernel, kernel_in_place

Words = NDArray[np.uint64]

_SIGMAS = 4.0


class Signatures(NamedTuple):
    planes: Floats
    words: Words  # Words by items: that way round, one word of many items is compared at once.
    norms: Floats

    @staticmethod
    def of(vectors: Floats) -> "Signatures":
        planes = _planes_for(vectors.shape[1])
        words = np.empty((len(planes) // 64, len(vectors)), np.uint64)

        def fill(start: int, stop: int) -> None:
            sides = np.packbits(vectors[start:stop] @ planes.T > 0, axis=1, bitorder="little")
            words[:, start:stop] = sides.view("<u8").T

        in_blocks(fill, len(vectors), 8192)
        return Signatures(planes, words, np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))

    def followed_by(self, count: int, others: "Signatures", picks: Rows) -> "Signatures":
        """The first `count` of these, and then those `picks` of the others."""
        words = np.hstack([self.words[:, :count], others.words[:, picks]])
        norms = np.concatenate([self.norms[:count], others.norms[picks]])
        return Signatures(self.planes, np.ascontiguousarray(words), norms)


@cache
def _planes_for(width: int) -> Floats:
    """Wider vectors cost more to score in full, so they are worth a tighter bound."""
    bits = 256 if width <= 128 else 512
    return np.random.default_rng(0).standard_normal((bits, width), np.float32)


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
def _count_bits(_context: Any, _word: Any) -> Any:
    """The processor's population count, which numba does not expose."""
    return types.uint64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@kernel_in_place
def fill_dot_bounds(
    bounds: Floats, signatures: Signatures, words: Words, length: np.float32, blocks: Rows
) -> None:
    """For the items of these blocks, and a vector with this signature and length."""
    single, (planes, theirs, norms) = np.float32, signatures
    bits = len(planes)
    per_bit, doubt = single(np.pi / bits), single(_SIGMAS * np.pi / 2 / np.sqrt(bits))
    for block in blocks:
        for row in rows_in(block, len(norms)):
            differing = np.uint64(0)
            for word in range(4):
                differing += _count_bits(theirs[word, row] ^ words[word])
            for word in range(4, 8 if bits > 256 else 4):
                differing += _count_bits(theirs[word, row] ^ words[word])
            angle = max(single(np.int32(differing)) * per_bit - doubt, single(0))
            square = angle * angle
            cosine = single(1) + square * (square * single(1 / 24) - single(0.5))  # From above.
            bounds[row] = length * norms[row] * cosine
