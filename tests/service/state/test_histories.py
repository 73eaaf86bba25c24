import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairtail.data.events import Events
from fairtail.data.likes import LikeRule
from fairtail_service.state.histories import Histories

TYPES = ["", "purchase", "return", "impression"]
KEYS = {str(key): key for key in range(1, 6)}
event_rows = st.lists(
    st.tuples(
        st.integers(1, 3),
        st.integers(1, 5),
        st.integers(0, 3),
        st.sampled_from(TYPES),
        st.sampled_from([None, 0.0, 2.0, 5.0]),
        st.sampled_from([None, -1.0, 0.0, 2.0]),
    ),
    max_size=30,
)


def loaded(rows):
    user, item, time, kind, rating, quantity = ([row[field] for row in rows] for field in range(6))
    events = Events(
        user_ids=["1", "2"] + ["3"] * (3 in user),
        item_ids=list(KEYS),
        type_names=TYPES,
        user=np.array(user, np.int32) - 1,
        item=np.array(item, np.int32) - 1,
        type=np.array([TYPES.index(name) for name in kind], np.int32),
        time=np.array(time, np.int64),
        rating=np.array(rating, np.float32),
        quantity=np.array(quantity, np.float32),
    )
    return Histories(events, KEYS, LikeRule(min_rating=4))


def contents(histories):
    return [[part.tolist() for part in histories.of(user)] for user in range(1, 5)]


@given(stored=event_rows, first=event_rows, second=event_rows)
def test_fresh_events_give_the_histories_that_a_restart_would(stored, first, second):
    histories = loaded(stored)
    histories.add(first)
    assert contents(histories) == contents(loaded(stored + first))
    histories.add(second)
    assert contents(histories) == contents(loaded(stored + first + second))
