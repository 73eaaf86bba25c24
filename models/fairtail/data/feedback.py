"""All of one user's events on one item, as one record.

A like rests on two balances: what the user has *kept* (bought, rated, liked or saved) and what is
in their *cart*. Each has its units and the stamp of its latest entry.

Events that arrive in the order of their times update a record to just what a reload would give.
So do events in any order, unless one withdraws something: a balance cannot go below 0, so its units
depend on the order. A late event is then taken in as well as the stamps allow, until a reload.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairtail.arrays import Counts, Rows
from fairtail.compute import in_blocks, kernel
from fairtail.data.clock import DAY
from fairtail.data.events import NO_TIME
from fairtail.data.like_rule import (
    ALL,
    APPROVAL,
    CART,
    IMPRESSION,
    LOOK,
    REJECTION,
    RETURN,
    UNCART,
    UNSAVE,
    WITHDRAWALS,
    Signals,
)

FEEDBACK = np.dtype(
    [
        ("item", np.int32),
        ("strength", np.float32),  # Of the like; 0 where there is none, or it was withdrawn.
        ("liked_at", np.int64),  # The shop time of the latest liking event.
        ("count", np.float32),  # Liking events.
        ("recent", np.float32),  # The same, decayed up to `liked_at` by HABIT_HALF_LIFE.
        ("rating", np.float32),  # The highest that was a like; 0 for none.
        ("seen", np.bool_),
        ("shown", np.float32),  # log2 of the sum of 2 ** (time / REST_HALF_LIFE) over impressions.
        # The rest is only needed to take in further events.
        ("weight", np.float32),  # The highest of the liking events' types.
        ("amount", np.float32),  # Their plays or units.
        ("kept", np.float32),  # Units bought and not returned.
        ("kept_stamp", np.int64),
        ("cart", np.float32),  # Units put in the cart and not taken out.
        ("cart_stamp", np.int64),
        ("disliked", np.bool_),  # Since the latest approval, however many units are kept.
    ]
)
Feedback = NDArray[np.void]
"""Records of type FEEDBACK. One user's, oldest like first, are their *history*."""

NO_HISTORY: Feedback = np.empty(0, FEEDBACK)
HABIT_HALF_LIFE = 60 * DAY
REST_HALF_LIFE = 7 * DAY
_TIRING_IMPRESSIONS = 2.5  # Three, with room for their decay.
_NEVER = -(2**62)
_UNDATED = -(2**50)  # Before any real time, yet after _NEVER when doubled.
_REPEAT_GAIN = 0.25


@kernel
def start_record(record: Any, item: int) -> None:
    record["item"], record["liked_at"], record["seen"] = item, NO_TIME, False
    record["strength"] = record["count"] = record["recent"] = record["rating"] = 0
    record["weight"] = record["amount"] = record["kept"] = record["cart"] = 0
    record["kept_stamp"] = record["cart_stamp"] = record["shown"] = _NEVER
    record["disliked"] = False


@kernel
def _stamp(time: int, effect: int) -> int:
    """It is odd for a withdrawal, which so comes last at one instant, and wins."""
    return 2 * max(time, _UNDATED) + (effect in WITHDRAWALS)


@kernel
def _enter(balance: float, latest: int, units: float, stamp: int) -> tuple[float, int]:
    """A balance and its stamp after one more entry.

    A withdrawal may take more than is known to be there, as when the purchase is older than the
    data. That debt waits for a purchase that arrives late, and is dropped at the next real one.
    """
    if stamp % 2 == 0 and stamp > latest:
        balance = max(balance, 0)
    elif stamp % 2 == 1 and _overruled(stamp, latest):
        units = 0
    return balance + units, max(latest, stamp)


@kernel
def _overruled(stamp: int, latest: int) -> bool:
    """Whether a withdrawal arrives late, after a like that followed it."""
    return stamp < latest and latest % 2 == 0


@kernel
def _holds(balance: float, latest: int) -> bool:
    return latest != _NEVER and (latest % 2 == 0 or balance > 1e-3)


@kernel
def absorb(record: Any, signal: tuple[Any, ...], time: int, shop_time: int) -> None:
    """Take in one event, given as its fields of `Signals`."""
    effect, weight, units, amount, rating, seen = signal
    record["seen"] |= seen
    if effect in (LOOK, CART, APPROVAL):
        latest = max(record["liked_at"], shop_time)
        older = record["recent"] * np.exp2((record["liked_at"] - latest) / HABIT_HALF_LIFE)
        record["recent"] = older + np.exp2((shop_time - latest) / HABIT_HALF_LIFE)
        record["liked_at"] = latest
        record["count"] += 1
        record["amount"] += amount
        record["weight"] = max(record["weight"], weight)
        record["rating"] = max(record["rating"], rating)
    elif effect == IMPRESSION and shop_time != NO_TIME:
        record["shown"] = np.logaddexp2(np.float64(record["shown"]), shop_time / REST_HALF_LIFE)

    stamp, kept_stamp = _stamp(time, effect), record["kept_stamp"]
    if effect == REJECTION and not _overruled(stamp, kept_stamp):
        record["disliked"] = True
    elif effect == APPROVAL and stamp > kept_stamp:
        record["disliked"] = False
    if effect in (APPROVAL, RETURN, REJECTION) or (effect == UNSAVE and not record["rating"]):
        record["kept"], record["kept_stamp"] = _enter(record["kept"], kept_stamp, units, stamp)
    if effect in (CART, UNCART, RETURN, REJECTION):
        # The cart that led to a purchase must not keep the like alive after its refund.
        moved = units if effect in (CART, UNCART) else -ALL
        record["cart"], record["cart_stamp"] = _enter(
            record["cart"], record["cart_stamp"], moved, stamp
        )

    liked = (
        record["kept_stamp"] == record["cart_stamp"] == _NEVER  # Looks alone.
        or (_holds(record["kept"], record["kept_stamp"]) and not record["disliked"])
        or _holds(record["cart"], record["cart_stamp"])
    )
    repeats = 1 + _REPEAT_GAIN * np.log(max(record["amount"], np.float32(1)))
    record["strength"] = record["weight"] * repeats if liked else 0


def ignored_items(history: Feedback, now: int) -> Rows:
    """Those that were shown a few times lately, and are not liked. They return as that fades."""
    tiring = history["shown"] >= now / REST_HALF_LIFE + np.log2(_TIRING_IMPRESSIONS)
    rows: Rows = history["item"][tiring & (history["strength"] == 0)]
    return rows


def summarise(
    user: Rows, item: Rows, time: Counts, shop_time: Counts, signals: Signals, users: int
) -> tuple[Counts, Feedback]:
    """Every user's history, end to end, and where each starts."""
    pair = user.astype(np.int64) << 32 | item
    in_order = (pair[1:] >= pair[:-1]).all()  # As a database gives them.
    order = np.arange(len(pair)) if in_order else np.argsort(pair)
    pair, is_first = pair if in_order else pair[order], np.ones(len(pair) + 1, np.bool_)
    is_first[1:-1] = pair[1:] != pair[:-1]
    firsts = np.flatnonzero(is_first)
    del pair
    starts = np.searchsorted(user[order[firsts[:-1]]], np.arange(users + 1))
    records = np.empty(len(firsts[:-1]), FEEDBACK)

    def fill(first: int, stop: int) -> None:
        _summarise(records, starts[first : stop + 1], firsts, order, item, time, shop_time, signals)

    in_blocks(fill, users, 10_000)
    return starts, records


@kernel
def _summarise(
    records: Feedback,
    starts: Counts,
    firsts: Counts,
    order: Counts,
    item: Rows,
    time: Counts,
    shop_time: Counts,
    signals: Signals,
) -> None:
    effect, weight, units, amount, rating, seen = signals
    for pair in range(starts[0], starts[-1]):
        start_record(records[pair], item[order[firsts[pair]]])
        if firsts[pair + 1] - firsts[pair] > 1:
            _put_in_order(order[firsts[pair] : firsts[pair + 1]], time, effect)
        for place in range(firsts[pair], firsts[pair + 1]):
            at = order[place]
            signal = effect[at], weight[at], units[at], amount[at], rating[at], seen[at]
            absorb(records[pair], signal, time[at], shop_time[at])
    for user in range(len(starts) - 1):
        history = records[starts[user] : starts[user + 1]]
        unsorted = history.copy()
        for place, at in enumerate(np.argsort(unsorted["liked_at"], kind="mergesort")):
            history[place] = unsorted[at]


@kernel
def _put_in_order(events: Counts, time: Counts, effect: NDArray[np.int8]) -> None:
    """Sort one pair's events in place, if their order matters. For most pairs it does not."""
    withdraws = False
    for at in events:
        withdraws |= effect[at] in WITHDRAWALS
    if withdraws:
        stamps, unsorted = np.empty(len(events), np.int64), events.copy()
        for place, at in enumerate(events):
            stamps[place] = _stamp(time[at], effect[at])
        for place, at in enumerate(np.argsort(stamps)):
            events[place] = unsorted[at]


@kernel
def with_session(history: Feedback, items: Rows, now: int) -> Feedback:
    """The history with these distinct items as its last records, liked one after another.

    What someone does now counts as much as the strongest thing that they did before.
    """
    joined = np.empty(len(history) + len(items), history.dtype)
    session, order = joined[len(history) :], np.argsort(items)
    ordered, kept, strongest = items[order], 0, np.float32(1)
    for at in range(len(items)):
        start_record(session[at], items[at])
    for record in history:
        strongest = max(strongest, record["strength"])
        at = np.searchsorted(ordered, record["item"])
        if at < len(items) and ordered[at] == record["item"]:
            session[order[at]] = record
        else:
            joined[kept] = record
            kept += 1
    one, zero = np.float32(1), np.float32(0)
    for at in range(len(items)):
        absorb(session[at], (np.int8(LOOK), one, zero, one, zero, True), now, now + 1 + at)
        session[at]["strength"] = strongest
        joined[kept + at] = session[at]
    return joined[: kept + len(items)]
