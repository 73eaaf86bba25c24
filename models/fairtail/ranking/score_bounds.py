"""The most that a dot product can be, for a block and for an item, with no item vector read.

Where training has put like vectors together, a block lies in a *cone*. Each vector has a part along
its axis and a part across it. An item is closer to its own axis than to any other, so in many
dimensions its part across hardly ever lines up with a taste's. The bound allows a cosine of 0.75.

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
from fairtail.blocks import BLOCK, HIGHEST, rows_of_run
from fairtail.compute import in_blocks, kernel, kernel_in_place

Words = NDArray[np.uint64]

_BITS = 256
_WORDS = _BITS // 64
_MEDIAN_DISTANCE = 0.674  # From a plane, in standard deviations.
_DOUBT = 0.25
_WIDE_DOUBT = 0.35  # With more dimensions than planes.
_LEAST_ALIGNMENT = 0.4  # A block's mean vector against its longest. Under this, a cone is no use.
_SAME_AXIS = 0.95  # A cosine.
_ACROSS_COSINE, _LEAST_WIDTH = 0.75, 32


class Cones(NamedTuple):
    """Blocks in a row that point the same way share an axis. The first axis is 0, for no cone."""

    axes: Floats
    axis_of: Rows  # For each whole block of the model's items.
    least: Floats  # Of its vectors' parts along the axis,
    most: Floats
    across: Floats  # and the most that their parts across it can add, for each unit of a taste's.

    @staticmethod
    def of(vectors: Floats, norms: Floats) -> Cones:
        """With no vectors, there are no cones."""
        whole, width = len(vectors) // BLOCK * BLOCK, vectors.shape[1]
        blocks, norms = vectors[:whole].reshape(-1, BLOCK, width), norms[:whole].reshape(-1, BLOCK)
        means: Floats = np.ones(BLOCK, np.float32) @ blocks / BLOCK
        sizes = np.linalg.norm(means, axis=1)
        aligned = np.flatnonzero(sizes > _LEAST_ALIGNMENT * norms.max(axis=1))
        if not len(aligned):
            none = np.empty(0, np.float32)
            return Cones(np.zeros((1, width), np.float32), np.empty(0, np.int32), none, none, none)
        directions = means[aligned] / sizes[aligned, None]
        turns = np.append(True, (directions[1:] * directions[:-1]).sum(axis=1) < _SAME_AXIS)
        sums = np.add.reduceat(directions, np.flatnonzero(turns))
        axes: Floats = np.pad(sums / np.linalg.norm(sums, axis=1, keepdims=True), ((1, 0), (0, 0)))
        axis_of = np.zeros(len(blocks), np.int32)
        axis_of[aligned] = np.cumsum(turns)
        along = (blocks @ axes[axis_of, :, None])[..., 0]
        across = np.sqrt((norms**2 - along**2).clip(0).max(axis=1))
        across[aligned] *= _ACROSS_COSINE if width >= _LEAST_WIDTH else 1
        return Cones(axes, axis_of, along.min(axis=1), along.max(axis=1), across)


@kernel
def add_dot_ceilings(
    ceilings: Floats, cones: Cones, norm_extremes: Floats, vector: Floats, length: np.float32
) -> None:
    """Add the most that an item's dot product with this vector can be, in each block."""
    (axes, axis_of, least, most, across), longest = cones, norm_extremes[HIGHEST]
    if not length:
        return
    along, aside = np.empty(len(axes), np.float32), np.empty(len(axes), np.float32)
    for line in range(len(axes)):
        dot = np.float32(0)
        for place in range(len(vector)):
            dot += axes[line, place] * vector[place]
        along[line] = dot
        aside[line] = np.sqrt(max(length * length - dot * dot, np.float32(0)))
    for block in range(len(axis_of)):
        axis = np.uint32(axis_of[block])
        top = max(along[axis] * least[block], along[axis] * most[block])
        ceilings[block] += min(top + aside[axis] * across[block], length * longest[block])
    for block in range(np.uint64(len(axis_of)), np.uint64(len(ceilings))):
        ceilings[block] += length * longest[block]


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
    bounds: Floats, signatures: Signatures, probe: Words, length: np.float32, runs: Rows
) -> None:
    """For the items of these runs of blocks, and a vector with this probe and length."""
    single, (planes, theirs, norms) = np.float32, signatures
    sides = probe[0, 0], probe[0, 1], probe[0, 2], probe[0, 3]
    masks = probe[1, 0], probe[1, 1], probe[1, 2], probe[1, 3]
    counted = 0
    for mask in masks:
        counted += int(np.int64(_count_bits(mask)))
    per_bit = single(2 / max(counted, 1))
    most = single(1 + (_DOUBT if planes.shape[1] <= _BITS else _WIDE_DOUBT))
    for at in range(len(runs)):
        for row in rows_of_run(runs, at, len(norms)):
            differing = np.uint64(0)
            for word in range(_WORDS):
                differing += _count_bits((theirs[word, row] ^ sides[word]) & masks[word])
            cosine = min(most - single(np.int32(differing)) * per_bit, single(1))
            bounds[row] = length * norms[row] * cosine
