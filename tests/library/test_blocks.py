import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairtail.blocks import BLOCK, add_to, extremes_of, highest_in, highest_sums, no_sums, sum_of

NUMBERS = st.floats(-1e6, 1e6, width=32, allow_subnormal=False)


@given(st.lists(NUMBERS, min_size=1, max_size=200))
def test_extremes_are_each_blocks_least_and_greatest(values):
    blocks = [values[start : start + BLOCK] for start in range(0, len(values), BLOCK)]
    assert extremes_of(np.float32(values)).tolist() == [[*map(min, blocks)], [*map(max, blocks)]]
    assert [highest_in(np.float32(values), at) for at in range(len(blocks))] == [*map(max, blocks)]


@given(st.lists(st.tuples(st.integers(0, 199), st.integers(-9, 9))))
def test_sums_are_those_of_an_array_of_zeros(additions):
    sums, plain = no_sums(2, 200), [0] * 200
    sums.values[:, BLOCK:] = np.nan
    for row, amount in additions:
        add_to(sums, 1, row, np.float32(amount))
        plain[row] += amount
    assert [sum_of(sums, 1, row) for row in range(200)] == plain
    used = dict.fromkeys(row // BLOCK for row, _ in additions)
    assert sums.blocks[1, 1 : 1 + len(used)].tolist() == [*used]
    tops = [max(0, *plain[block * BLOCK :][:BLOCK]) for block in used]
    assert highest_sums(sums, 1).tolist() == tops
