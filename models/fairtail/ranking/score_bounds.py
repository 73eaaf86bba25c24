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
from fairtail.compute import in_blocks, kernel

Words = NDArray[np.uint64]

_SIGMAS = 4.0
_BLOCK = 1024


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
def _signature_of(vector: Floats, planes: Floats) -> Words:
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


@kernel
def dot_bounds(signatures: Signatures, vector: Floats, length: np.float32) -> Floats:
    """`length` is that of `vector`."""
    single, (planes, theirs, norms) = np.float32, signatures
    words, bits = _signature_of(vector, planes), len(planes)
    per_bit, doubt = single(np.pi / bits), single(_SIGMAS * np.pi / 2 / np.sqrt(bits))
    bounds = np.empty(len(norms), np.float32)
    differing = np.empty(_BLOCK, np.uint64)
    for start in range(0, len(bounds), _BLOCK):
        part, size = slice(start, start + _BLOCK), min(_BLOCK, len(bounds) - start)
        norm, bound = norms[part], bounds[part]
        for at in range(size):
            differing[at] = 0
        for index in range(0, len(words), 4):
            a, b = theirs[index][part], theirs[index + 1][part]
            c, d = theirs[index + 2][part], theirs[index + 3][part]
            w, x, y, z = words[index], words[index + 1], words[index + 2], words[index + 3]
            for at in range(size):
                differing[at] += _count_bits(a[at] ^ w) + _count_bits(b[at] ^ x)
                differing[at] += _count_bits(c[at] ^ y) + _count_bits(d[at] ^ z)
        for at in range(size):
            angle = max(single(np.int32(differing[at])) * per_bit - doubt, single(0))
            square = angle * angle
            cosine = single(1) + square * (square * single(1 / 24) - single(0.5))  # From above.
            bound[at] = length * norm[at] * cosine
    return bounds
