"""What events mean."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from fairtail.data import fields
from fairtail.data.clock import DAY, Clock
from fairtail.data.events import NO_TIME, Events
from fairtail.data.histories import Histories
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule, rating_scale
from fairtail.data.segments import DISTANT, HEAD, TAIL, segment_items
from fairtail.settings import TrainSettings


def events_of(story, *, dated=True):
    """One user's events on one item, in order, such as "purchase x2, refund x1, rate *5"."""
    words = [event.split() for event in story.split(",")]

    def numbers(mark):
        return np.float32([next((w[1:] for w in event if w[0] == mark), "nan") for event in words])

    return replace(
        Events.of_pairs(["ann"] * len(words), ["mug"] * len(words)),
        type_names=[event[0].strip("-") for event in words],
        type=np.arange(len(words), dtype=np.int32),
        time=np.arange(len(words)) if dated else np.full(len(words), NO_TIME),
        rating=numbers("*"),
        quantity=numbers("x"),
    )


def record_of(story, rule=None, *, dated=True):
    """The events are stored latest first, since only their times may decide."""
    events = events_of(story, dated=dated)
    stored = events.select(np.arange(len(events))[::-1])
    return Interactions.from_events(stored, rule or LikeRule()).pairs[0]


@pytest.mark.parametrize(
    "story",
    [
        "view x0",
        "purchase x3, refund x1",
        "- x3, - x-1",
        "purchase, refund, purchase",
        "purchase x1, purchase x1, order_refunded x1",
        "purchase x2, refund x2, - x1",
        "purchase, remove_from_cart",
        "like, unlike, like",
        "rate *1, rate *5",
        "rate *1, purchase",
        "- *0",
        "purchase, impression",
        "add_to_cart x3, remove_from_cart x1",
        "add_to_cart x3, add_to_cart x-1",
        "remove_from_cart x5, add_to_cart x2, remove_from_cart x1",
        "rate *5, remove_from_cart",
        "like, add_to_cart, remove_from_cart",
        "add_to_wishlist, add_to_cart, remove_from_cart",
        "add_to_wishlist, add_to_cart, remove_from_wishlist",
        "rate *5, add_to_wishlist, remove_from_wishlist",
        "add_to_wishlist, purchase, remove_from_wishlist",
        "dislike, add_to_cart",
        "refund x3, purchase x2, refund x1",
        "- x-3, - x2, - x-1",
        "refund, purchase x2, refund x1",
        "purchase x2, rate *1, rate *5, refund x1",
    ],
)
def test_these_end_liked(story):
    assert record_of(story)["strength"] > 0


@pytest.mark.parametrize(
    "story",
    [
        "view, dislike",
        "view, dislike, view",
        "like, unlike",
        "purchase, refund",
        "purchase x3, order_cancelled",
        "purchase x3, refund x1, refund x-2",
        "add_to_cart x1, purchase x1, refund x1, view",
        "- x74215, - x-74215",
        "purchase x2, rate *1, refund x1",
        "rate *5, rate *1",
        "view, add_to_cart x2, remove_from_cart x2",
        "purchase x0",
        "view_item_list",
        "payment_failed",
        "add_to_cart x3, remove_from_cart",
        "add_to_cart x3, remove_from_cart x1, remove_from_cart x2",
        "add_to_cart x1, view_cart x1, begin_checkout x1, remove_from_cart x1",
        "add_to_cart x3, dislike, remove_from_cart x1",
        "add_to_cart x3, purchase x1, refund x1",
        "view, add_to_wishlist, remove_from_wishlist",
        "purchase, dislike, add_to_cart, remove_from_cart",
        "purchase, rate *5, refund",
        "refund, purchase x1, refund x1",
        "purchase x1, refund, purchase x1, refund x1",
        "refund x3, purchase x2, refund x1, refund x1",
    ],
)
def test_these_end_unliked(story):
    assert record_of(story)["strength"] == 0


@pytest.mark.parametrize(
    "story",
    [
        "purchase x3, refund x1",
        "purchase x2, refund x1, refund x1",
        "purchase, refund, purchase",
        "purchase, add_to_cart, remove_from_cart",
        "add_to_cart x3, remove_from_cart x1",
        "add_to_cart, purchase, refund",
        "like, unlike, like",
        "rate *5, rate *1, view",
    ],
)
def test_events_that_arrive_late_give_the_same_like(story):
    events = events_of(story)
    for order in permutations(range(len(events))):
        arriving = events.select(np.array(order))
        histories = Histories(Interactions.from_events(events.select(events.time < 0), LikeRule()))
        signals = LikeRule().read_events(arriving)
        histories.add(arriving.user, arriving.item, arriving.time, arriving.time, signals)
        assert histories.of(0, np.int32([0]))["strength"] == record_of(story)["strength"], order


def test_with_no_times_a_withdrawal_wins_unless_units_are_left():
    stories = "dislike, view", "refund x1, purchase x1", "refund x1, purchase x2"
    assert [record_of(story, dated=False)["strength"] > 0 for story in stories] == [0, 0, 1]


def test_a_sale_outweighs_a_cart_and_repeats_add_strength_ever_more_slowly():
    stories = "view", "addtocart", "transaction", "view, transaction"
    assert np.all(np.diff([record_of(story)["strength"] for story in stories]) > 0)
    gains = np.diff([record_of(f"play x{plays}")["strength"] for plays in (1, 100, 199, 298)])
    assert (gains > 0).all() and (np.diff(gains) < 0).all()


def test_a_like_keeps_its_time_and_an_impression_is_not_seen():
    record = record_of("view, purchase, impression, remove_from_cart")
    assert (record["liked_at"], record["count"], record["seen"]) == (1, 2, True)
    assert not record_of("impression, view_item_list")["seen"]


def test_given_weights_overrule_the_names_of_types():
    rule = LikeRule(type_weights={"view": 0, "return": 2}, seen_types=["purchase"])
    assert [record_of(story, rule)["strength"] for story in ("view", "return")] == [0, 2]
    assert [record_of(story, rule)["seen"] for story in ("view", "purchase")] == [False, True]


STARS = [1, 2, 3, 4, 5] * 40


@pytest.mark.parametrize(
    ("ratings", "least"),
    [
        ([], 4),
        ([0, 0], 4),
        ([0, *STARS], 4),
        ([10, *STARS], 4),
        ([-5, *STARS], 4),
        ([0.5, 4.5, 1000, *STARS], 4),
        ([4, 4, 5], 4),
        ([1, 2], 4),
        (np.arange(1, 11) / 2, 3),
        ([1, 2, 3] * 40, 3),
        ([*range(1, 8)] * 20, 5),
        ([0, 100, *range(1, 11), *range(1, 11)], 6),
        (range(5, 101, 5), 51),
        ([1, 1], 1),
        ([-1, 1, 1], 1),
        ([*range(-5, 6)] * 10, 1),
        ([1, 2, 3, 4, 5] * 16 + [-1] * 20, 4),
    ],
)
def test_min_rating_is_just_above_the_middle_of_the_scale(ratings, least):
    assert rating_scale(np.float32(ratings)).min_rating == least


def test_a_known_scale_is_kept_until_the_ratings_clearly_leave_it():
    assert rating_scale(np.float32(STARS)).top == 5
    assert rating_scale(np.float32(STARS + [10] * 60), known_top=5).min_rating == 4
    assert rating_scale(np.float32([*range(1, 11)] * 20), known_top=5).min_rating == 6


def test_ratings_of_only_0_and_1_are_thumbs():
    votes = replace(Events.of_pairs(["ann", "ann"], ["good", "bad"]), rating=np.float32([1, 0]))
    data = Interactions.from_events(votes, LikeRule.for_events(votes, TrainSettings()))
    assert dict(zip(data.item_ids, data.popularity, strict=True)) == {"good": 1, "bad": 0}


def test_a_first_review_of_one_star_does_not_turn_every_0_into_a_dislike():
    assert not rating_scale(np.float32([0] * 500 + [1])).thumbs
    assert rating_scale(np.float32([0] * 50_000 + [1] * 500)).thumbs


def test_the_clock_knows_when_a_gap_has_been_filled():
    clock = Clock()
    clock.read(np.array([0, 100 * DAY]))
    clock.read(np.array([-DAY, 1000, 100 * DAY - 1000, 101 * DAY]), arriving=True)
    assert not clock.outdated
    clock.read(np.array([50 * DAY]), arriving=True)
    assert clock.outdated


def test_a_future_time_counts_as_the_present():
    past, future = np.array([0, 1, 2]) * DAY // 2, np.array([fields.now() + 999 * DAY])
    clock = Clock()
    assert clock.read(np.append(past, future)).tolist() == [*past, DAY] and clock.now == DAY
    assert clock.read(future, arriving=True).tolist() == [2 * DAY]
    assert clock.read(np.array([fields.now()]), arriving=True) - 2 * DAY < 60_000


def test_the_head_is_a_share_of_the_items_that_are_not_distant():
    segments = segment_items(np.array([4, 50, 5, 6, 7, 8, 0, 0, 0, 0]), 0.2, 5)
    assert segments.tolist() == [DISTANT, HEAD, *[TAIL] * 4, *[DISTANT] * 4]
