"""The most that each item can score, from one vectorised pass that reads no item vector.

A ceiling that comes from signatures is too low for one item in 30,000. That matters only if the
item makes the list, and by less than the shortfall.
"""

import numpy as np

from fairtail.arrays import Flags, Floats
from fairtail.compute import kernel
from fairtail.ranking.items import Items, Mix
from fairtail.ranking.signatures import count_bits, signature_of

_SIGMAS = 4.0
_BLOCK = 1024


@kernel
def _dot_ceilings(items: Items, vector: Floats, length: np.float32) -> Floats:
    """The most that each item's dot product with `vector` can be, going by the signatures."""
    single = np.float32
    words, bits = signature_of(vector, items.planes), max(len(items.planes), 1)
    per_bit, doubt = single(np.pi / bits), single(_SIGMAS * np.pi / 2 / np.sqrt(bits))
    ceilings = np.empty(len(items.norm), np.float32)
    differing = np.empty(_BLOCK, np.uint64)
    for start in range(0, len(ceilings), _BLOCK):
        part, size = slice(start, start + _BLOCK), min(_BLOCK, len(ceilings) - start)
        norm, ceiling = items.norm[part], ceilings[part]
        for at in range(size):
            differing[at] = 0
        for index in range(0, len(words), 4):
            a, b = items.signatures[index][part], items.signatures[index + 1][part]
            c, d = items.signatures[index + 2][part], items.signatures[index + 3][part]
            w, x, y, z = words[index], words[index + 1], words[index + 2], words[index + 3]
            for at in range(size):
                differing[at] += count_bits(a[at] ^ w) + count_bits(b[at] ^ x)
                differing[at] += count_bits(c[at] ^ y) + count_bits(d[at] ^ z)
        for at in range(size):
            angle = max(single(np.int32(differing[at])) * per_bit - doubt, single(0))
            square = angle * angle
            cosine = single(1) + square * (square * single(1 / 24) - single(0.5))  # From above.
            ceiling[at] = length * norm[at] * cosine
    return ceilings


@kernel
def score_ceilings(
    items: Items,
    mix: Mix,
    allowed: Flags,
    vector: Floats,
    dots: Floats,
    sums: Floats,
    offset_share: np.float32,
) -> Floats:
    """The most that each item's final score can be; minus infinity where it is not allowed."""
    single, length = np.float32, np.float32(0)
    for value in vector:
        length += value * value
    length = np.sqrt(length)
    ceilings = dots if len(dots) else _dot_ceilings(items, vector, length)
    share, alpha = single(mix.relevance_share), single(mix.alpha)
    gain, rounding = single(items.gain * np.log(2.0)), single(1e-5)
    norm, bias, offsets, weights = items.norm, items.bias, items.offsets, mix.weights
    for row in range(len(ceilings)):
        # A float's bits, read as a number, lie within 0.087 under its base-2 logarithm.
        lifted = np.float32(single(1) + single(100) * sums[row]).view(np.int32)
        log2 = single(lifted) * single(2.0**-23) - single(127 - 0.087)
        score = ceilings[row] + rounding * length * norm[row] + gain * log2
        score += bias[row] + offset_share * offsets[row]
        relevance, push = share * score, alpha * weights[row]
        ceiling = relevance + push + rounding * (abs(relevance) + abs(push))
        ceilings[row] = ceiling if allowed[row] else single(-np.inf)
    return ceilings
