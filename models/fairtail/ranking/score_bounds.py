"""The most that each item's dot product can be, from one pass that reads no item vector.

Each item's *signature* is 256 bits, which say on which side of a random plane its vector lies. Take
the half of the planes that are furthest from a second vector. The share of those on which the two
agree, less the share on which they differ, is close to their cosine. The bound adds four standard
deviations, so it is too low for one item in 30,000. That matters only if the item makes the list,
and by less than the shortfall.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fairtail.arrays import Floats, Rows
from fairtail.blocks import BLOCK, rows_in
from fairtail.compute import in_blocks, kernel, kernel_in_place

Words = NDArray[np.uint64]

_BITS = 256
_WORDS = _BITS // 64
_MEDIAN_DISTANCE = 0.674  # From a plane, in standard deviations.
_DOUBT = 0.25
_WIDE_DOUBT = 0.35  # With more dimensions than planes.


class Signatures(NamedTuple):
    planes: Floats
    words: Words  # Words by items: that way round, one word of many items is compared at once.
    norms: Floats

    @staticmethod
    def of(vectors: Floats) -> Signatures:
        planes = _planes_for(vectors.shape[1])
        words = np.empty((_WORDS, len(vectors)), np.uint64)

        def fill(start: int, stop: int) -> None:
            sides = np.packbits(vectors[start:stop] @ planes.T > 0, axis=1, bitorder="little")
            words[:, start:stop] = sides.view("<u8").T

        in_blocks(fill, len(vectors), 8192)
        return Signatures(planes, words, np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))

    def followed_by(self, count: int, others: Signatures, picks: Rows) -> Signatures:
        """The first `count` of these, and then those `picks` of the others."""
        words = np.hstack([self.words[:, :count], others.words[:, picks]])
        norms = np.concatenate([self.norms[:count], others.norms[picks]])
        return Signatures(self.planes, np.ascontiguousarray(words), norms)


@cache
def _planes_for(width: int) -> Floats:
    """In sets at right angles, which tell more than independent planes do."""
    draws = np.random.default_rng(0).standard_normal((-(-_BITS // width), width, width))
    return np.linalg.qr(draws).Q.reshape(-1, width)[:_BITS].astype(np.float32)


@kernel
def probe_of(vector: Floats, length: np.float32, planes: Floats) -> Words:
    """Two lines: the vector's signature, and a mask of the planes that are far from it."""
    probe, near = np.zeros((2, _WORDS), np.uint64), _MEDIAN_DISTANCE * length / np.sqrt(len(vector))
    for bit in range(len(planes)):
        side = np.float32(0)
        for axis in range(len(vector)):
            side += planes[bit, axis] * vector[axis]
        probe[0, bit >> 6] |= np.uint64(side > 0) << np.uint64(bit & 63)
        probe[1, bit >> 6] |= np.uint64(abs(side) >= near) << np.uint64(bit & 63)
    return probe


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_context: Any, _word: Any) -> Any:
    """The processor's population count, which numba does not expose."""
    return types.uint64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@kernel_in_place
def fill_dot_bounds(
    bounds: Floats, signatures: Signatures, probe: Words, length: np.float32, blocks: Rows
) -> None:
    """For the items of these blocks, end to end, and a vector with this probe and length."""
    single, (planes, theirs, norms) = np.float32, signatures
    sides = probe[0, 0], probe[0, 1], probe[0, 2], probe[0, 3]
    masks = probe[1, 0], probe[1, 1], probe[1, 2], probe[1, 3]
    counted = 0
    for mask in masks:
        counted += int(np.int64(_count_bits(mask)))
    per_bit = single(2 / max(counted, 1))
    most = single(1 + (_DOUBT if planes.shape[1] <= _BITS else _WIDE_DOUBT))
    for at, block in enumerate(blocks):
        shift = np.uint64((block - at) * BLOCK)
        for row in rows_in(block, len(norms)):
            differing = np.uint64(0)
            for word in range(_WORDS):
                differing += _count_bits((theirs[word, row] ^ sides[word]) & masks[word])
            cosine = min(most - single(np.int32(differing)) * per_bit, single(1))
            bounds[row - shift] = length * norms[row] * cosine
