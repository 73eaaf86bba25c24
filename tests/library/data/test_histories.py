from itertools import compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtail.data.clock import HOUR
from fairtail.data.events import Events
from fairtail.data.histories import Histories
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import WITHDRAWALS, LikeRule
from fairtail.data.trends import HALF_LIVES, Trends

TYPES = ["", "view", "purchase", "refund", "dislike", "remove_from_cart", "impression"]
TYPES += ["add_to_cart", "add_to_wishlist", "remove_from_wishlist"]
ITEMS = np.arange(5, dtype=np.int32)
event_rows = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.integers(0, 4),
        st.integers(0, len(TYPES) - 1),
        st.integers(0, 4).map(lambda step: step * 5 * HOUR),
        st.sampled_from([np.nan, np.nan, 0.0, 2.0, 5.0]),
        st.sampled_from([np.nan, -1.0, 0.0, 2.0]),
    ),
    max_size=30,
)


def events_of(rows):
    kinds = np.int32, np.int32, np.int32, np.int64, np.float32, np.float32
    columns = (np.array([row[at] for row in rows], kind) for at, kind in enumerate(kinds))
    return Events(list("abc"), list("vwxyz"), TYPES, *columns)


def loaded(rows):
    return Interactions.from_events(events_of(rows), LikeRule())


def plain_levels(data):
    times = data.pairs["liked_at"][data.liked]
    # Ages count from the end of the current step, which is an eighteenth of the half-life.
    ends = {life: -(-data.now // (life // 18)) * (life // 18) for life in HALF_LIVES.values()}
    worths = [*(0.5 ** ((end - times) / life) for life, end in ends.items()), None]
    return np.log([np.bincount(data.item[data.liked], worth, 5) + 0.3 for worth in worths])


def as_they_may_arrive(rows):
    """In any order, except that the events of a pair with a withdrawal keep to their times."""
    withdraws = np.isin(LikeRule().read_events(events_of(rows)).effect, WITHDRAWALS)
    arriving = list(rows)
    for pair in {row[:2] for row in compress(rows, withdraws)}:
        places = [at for at, row in enumerate(rows) if row[:2] == pair]
        timely = sorted(places, key=lambda at: (rows[at][3], withdraws[at]))
        for place, at in zip(places, timely, strict=True):
            arriving[place] = rows[at]
    return arriving


@given(stored=event_rows, first=event_rows, second=event_rows)
def test_fresh_events_give_what_a_reload_would(stored, first, second):
    arriving = iter(as_they_may_arrive(stored + first + second))
    stored, first, second = ([next(arriving) for _ in part] for part in (stored, first, second))
    histories, trends = Histories(loaded(stored)), Trends.of(loaded(stored))
    for fresh, rows in (first, stored + first), (second, stored + first + second):
        events, reloaded = events_of(fresh), loaded(rows)
        columns = events.user, events.item, events.time, events.time
        trends.count(histories.add(*columns, LikeRule().read_events(events)), reloaded.now)
        for user in range(3):
            ours, theirs = histories.of(user, ITEMS), reloaded.history(user)
            for field in ours.dtype.names:
                assert ours[field] == pytest.approx(theirs[field]), field
        assert trends.levels[:-1] == pytest.approx(plain_levels(reloaded), abs=1e-5)
        assert trends.likes.tolist() == reloaded.popularity.tolist()
        assert trends.extremes[..., 0].tolist() == [[min(at), max(at)] for at in trends.levels]

    trends.count(histories.remove(1), trends.now)
    assert not len(histories.of(1, ITEMS))
    assert trends.likes.tolist() == reloaded.select(reloaded.user != 1).popularity.tolist()


def test_items_with_no_row_are_left_out_of_a_history():
    histories = Histories(loaded([(0, item, 0, 0, np.nan, np.nan) for item in range(5)]))
    assert histories.of(0, np.int32([7, -1, 3]))["item"].tolist() == [7, 3]
    assert not len(histories.of(99, ITEMS))
