import numpy as np
import pytest

from fairtail.blocks import block_count
from fairtail.ranking.score_bounds import Signatures, fill_dot_bounds, probe_of

ITEMS = 6400


@pytest.mark.parametrize("width", [2, 48, 128, 256, 512])
def test_bounds_are_hardly_ever_below_the_dot_product_and_are_tight_enough_to_prune(width):
    rng = np.random.default_rng(width)
    tastes = rng.standard_normal((20, width), np.float32)
    leans = rng.exponential(0.5, (ITEMS, 1)) * tastes[rng.integers(len(tastes), size=ITEMS)]
    vectors = np.float32(rng.standard_normal((ITEMS, width)) + leans)
    signatures, blocks = Signatures.of(vectors), np.int32([[0, 3], [3, block_count(ITEMS)]])
    bounds, margins = np.empty(ITEMS, np.float32), []
    for taste in tastes:
        length = np.linalg.norm(taste)
        probe = probe_of(taste, length, signatures.planes)
        fill_dot_bounds(bounds, signatures, probe, length, blocks)
        margins.append((bounds - vectors @ taste) / (length * signatures.norms))
    assert np.mean(np.array(margins) < -1e-5) < 3e-4
    assert np.mean(margins) < 0.4
