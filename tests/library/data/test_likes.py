import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtail.data.events import Events
from fairtail.data.interactions import Interactions
from fairtail.data.likes import LikeRule
from fairtail.data.segments import DISTANT, HEAD, TAIL, segment_items
from fairtail.settings import TrainSettings

TYPES = ["", "view", "purchase", "return", "impression"]
ROWS = st.tuples(
    st.integers(0, 1),
    st.integers(0, 3),
    st.integers(0, 4),
    st.integers(0, 3),
    st.sampled_from([np.nan, 0, 1, 4, 5]),
    st.sampled_from([np.nan, -1, 0, 2]),
)


def events_from(rows):
    kinds = np.int32, np.int32, np.int32, np.int64, np.float32, np.float32
    columns = map(np.array, zip(*rows, strict=True), kinds)
    return Events(["a", "b"], ["w", "x", "y", "z"], TYPES, *columns)


@given(rows=st.lists(ROWS, min_size=1, max_size=30))
def test_likes_and_seen_items_follow_the_rule_as_written(rows):
    history = Interactions.from_events(events_from(rows), LikeRule(min_rating=4)).history(0)
    liked, seen = {}, set()
    for item in range(4):
        own = [(TYPES[kind], *rest) for user, of, kind, *rest in rows if (user, of) == (0, item)]
        weights = [
            {"": 1, "view": 1, "purchase": 3}.get(kind, 0)
            for kind, _, _, quantity in own
            if not quantity <= 0
        ]
        ratings = [(time, rating) for _, time, rating, _ in own if rating > 0]
        if any(weights) and (not ratings or max(ratings)[1] >= 4):
            liked[item] = max(weights)
        if any(kind != "impression" for kind, *_ in own):
            seen.add(item)
    assert dict(zip(history.liked, history.strength, strict=True)) == liked
    assert set(history.seen) == seen


@pytest.mark.parametrize(
    ("ratings", "least"), [([0, 1, 2, 3, 4, 5], 4), (np.arange(1, 11) / 2, 3), ([1, 1], None)]
)
def test_min_rating_is_just_above_the_middle_of_the_scale(ratings, least):
    events = events_from([(0, 0, 0, 0, rating, 1) for rating in ratings])
    assert LikeRule.for_events(events, TrainSettings()).min_rating == least


def test_the_head_is_a_share_of_the_items_that_are_not_distant():
    segments = segment_items(np.array([4, 50, 5, 6, 7, 8, 0, 0, 0, 0]), 0.2, 5)
    assert segments.tolist() == [DISTANT, HEAD, *[TAIL] * 4, *[DISTANT] * 4]
