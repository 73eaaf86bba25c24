from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairtail_service.bias.cells import Tally, merge, pack_keys, unpack

keys = st.lists(st.integers(0, 5) | st.integers(0, 2**31 - 1), max_size=20)


def as_dict(packed):
    return dict(zip(*(column.tolist() for column in unpack(packed)), strict=True))


@given(st.lists(keys, min_size=1, max_size=5))
def test_merged_tallies_agree_with_a_counter(lists):
    merged = merge([Tally(pack_keys(np.array(each, np.int32)), 2, 1) for each in lists])
    assert as_dict(merged.packed) == Counter(key for each in lists for key in each)
    assert (merged.lists, merged.fallbacks) == (2 * len(lists), len(lists))


def test_counts_outgrow_each_width():
    tally = Tally(pack_keys(np.array([4], np.int32)))
    for doublings in range(1, 40):
        tally = merge([tally, tally])
        assert as_dict(tally.packed) == {4: 2**doublings}
