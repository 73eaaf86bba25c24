"""What an event is worth in money, and which list is credited with it.

A list gets a purchase that carries its id, or that follows the user's click on that item in it
within seven days; the last click counts. A refund comes off the list that got the purchase.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from fairtail.data.event_types import meaning_of
from fairtail_service.bias.buckets import Count, bucket_tally
from fairtail_service.bias.cells import DAY, DAYS, MONEY_UNIT, Labels, Tally, coarsened, pack_sums
from fairtail_service.bias.counts import Cell, Entry, Kind, add_counts, combine
from fairtail_service.bias.list_ids import ServedList
from fairtail_service.storage import bulk
from fairtail_service.storage.items import items
from fairtail_service.storage.user_traces import touches

CLICK_WINDOW = 7 * DAY
LARGEST_AMOUNT = 1e12  # A larger one is a fault in the data, and would overflow the counts.
_RECALLED = 200  # Touches of one user and item. An id that all guests share can have thousands.
_COLUMNS = [name for name in touches.c.keys() if name != "key"]  # noqa: SIM118


def units_of(type_name: str, quantity: float | None) -> float:
    """The units that an event bought, or negative if it gave them back.

    >>> units_of("purchase", None), units_of("refund", 2), units_of("", -3), units_of("view", 1)
    (1, -2, -3, 0)
    """
    match meaning_of(type_name):
        case "purchase":
            return 1 if quantity is None else quantity
        case "refund":
            return -1 if quantity is None else -abs(quantity)
        case "other":  # An order export may have no types.
            return quantity or 0
    return 0


def amount_of(units: float, price: float | None, catalogue_value: float | None) -> float:
    """
    >>> amount_of(2, 1.5, 9), amount_of(-2, None, 9), amount_of(2, 0, 9), amount_of(2, None, None)
    (3.0, -18, 0, 0)
    """
    amount = units * ((catalogue_value or 0) if price is None else price)
    return amount if abs(amount) <= LARGEST_AMOUNT else 0


class Action(NamedTuple):
    """A new event that bears on revenue: a purchase, a refund, or a click on a list."""

    user_key: int
    item_key: int
    time: int
    units: float
    order_id: str | None
    price: float | None
    served: ServedList | None  # The list whose id it carries, if that held the item.


class _Origin(NamedTuple):
    """All that the counts need to know of a list."""

    served_at: int
    bucket: int
    labels: Labels


class _Touch(NamedTuple):
    time: int
    units: float
    order_id: str | None
    origin: _Origin


def record_revenue(connection: sa.Connection, actions: Sequence[Action], now: int) -> None:
    """Call this in the transaction that stores the events. It has the lock for live writes."""
    past = _stored_touches(connection, actions)
    made: list[tuple[Action, _Touch]] = []
    # At one instant a click comes before a purchase, and that before a refund.
    for action in sorted(actions, key=lambda each: (each.time, each.units != 0, each.units < 0)):
        theirs = past[action.user_key, action.item_key]
        touched = list(_touches_of(action, theirs))
        theirs += touched
        made += ((action, touch) for touch in touched)
    if made:
        bulk.insert(connection, touches, _COLUMNS, (_row(*each, now) for each in made))
        sold = [(action, touch) for action, touch in made if touch.units]
        add_counts(connection, combine(_entries(connection, sold, now)))


def forget_old_touches(connection: sa.Connection, now: int) -> None:
    connection.execute(touches.delete().where(touches.c.expires_at < now))


def _touches_of(action: Action, past: Sequence[_Touch]) -> Iterator[_Touch]:
    if action.units < 0:
        yield from _refunds(action, past)
    elif served := action.served:
        origin = _Origin(served.time, served.bucket, served.labels)
        yield _Touch(action.time, action.units, action.order_id, origin)
    elif clicks := [t for t in past if not t.units and 0 <= action.time - t.time <= CLICK_WINDOW]:
        last = max(clicks, key=lambda click: (click.time, click.origin))
        yield _Touch(action.time, action.units, action.order_id, last.origin)


def _refunds(refund: Action, past: Sequence[_Touch]) -> Iterator[_Touch]:
    """From the latest sales first. No list gives back more units than it was credited with."""
    kept: dict[tuple[str | None, _Origin], float] = defaultdict(float)
    for touch in sorted(past, key=lambda touch: (touch.units > 0, touch.time), reverse=True):
        if touch.units < 0 or (touch.units and touch.time <= refund.time):
            kept[touch.order_id, touch.origin] += touch.units
    owed = -refund.units
    for (order_id, origin), units in kept.items():
        same_order = order_id == refund.order_id or None in (order_id, refund.order_id)
        if same_order and (taken := min(owed, units)) > 0:
            owed -= taken
            yield _Touch(refund.time, -taken, order_id, origin)


def _stored_touches(
    connection: sa.Connection, actions: Iterable[Action]
) -> dict[tuple[int, int], deque[_Touch]]:
    pairs = {action[:2] for action in actions if action.units}
    found: dict[tuple[int, int], deque[_Touch]] = defaultdict(lambda: deque(maxlen=_RECALLED))
    rows = bulk.lookup(connection, touches, _COLUMNS[:2], [*pairs], _COLUMNS)
    for row in sorted(rows, key=lambda row: row[:3]):
        user, item, time, units, order_id, served_at, bucket, *labels, _ = row
        origin = _Origin(served_at, bucket, Labels(*labels))
        found[user, item].append(_Touch(time, units, order_id, origin))
    return found


def _row(action: Action, touch: _Touch, now: int) -> tuple[Any, ...]:
    served_at, bucket, labels = touch.origin
    # A sale matters for as long as its list is in the counts. A day is allowed for late events.
    until = served_at + DAYS.longest_window if touch.units else now + CLICK_WINDOW
    return *action[:2], *touch[:3], served_at, bucket, *labels, until + DAY


def _entries(
    connection: sa.Connection, sold: Sequence[tuple[Action, _Touch]], now: int
) -> Iterator[Entry]:
    unpriced = {(action.item_key,) for action, _ in sold if action.price is None}
    found = bulk.lookup(connection, items, ["key"], [*unpriced], ["key", "value"])
    values: dict[int, float | None] = dict(found)
    groups = defaultdict(list)
    for action, (_, units, _, origin) in sold:
        amount = amount_of(units, action.price, values.get(action.item_key))
        group = coarsened(origin.served_at, now), origin.labels, amount < 0
        groups[group].append((action.item_key, origin.bucket, round(abs(amount) * MONEY_UNIT)))
    for (start, labels, refunded), rows in groups.items():
        item_keys, buckets, amounts = np.array(rows, np.int64).T
        kind: Kind = "refunds" if refunded else "sales"
        count = Count.REFUNDS if refunded else Count.SALES
        yield Cell(start, kind, labels), Tally(pack_sums(item_keys, amounts))
        yield Cell(start, "buckets", labels), bucket_tally((count, buckets, amounts))
