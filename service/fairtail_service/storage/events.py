"""Events that arrive live."""

import random
from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import itemgetter, not_
from typing import NamedTuple

import sqlalchemy as sa

from fairtail.data.clock import DAY
from fairtail_service.storage import bulk, locks
from fairtail_service.storage.bulk import ensure_keys
from fairtail_service.storage.changes import Change, record
from fairtail_service.storage.event_rows import (
    COLUMNS,
    FIELDS,
    SERIAL,
    events,
    execute_for_each,
    find_originals,
    rows_at,
    rows_named,
)
from fairtail_service.storage.items import items
from fairtail_service.storage.schema import now_ms
from fairtail_service.storage.users import erased_until, users

_NEAR_FUTURE = 60_000  # Milliseconds: as far as repeats and other replicas' clocks put an event.


class Event(NamedTuple):
    """Its values have been through `fairtail.data.fields`."""

    user_id: str
    item_id: str
    time: int | None  # None for now.
    type: str = ""
    rating: float | None = None
    quantity: float | None = None
    event_id: str | None = None
    price: float | None = None  # Of one unit.
    order_id: str | None = None


class Added(NamedTuple):
    """One entry in each list for each event given. One that stays erased has keys of 0."""

    user_keys: list[int]
    item_keys: list[int]
    new: list[bool]
    change: Change | None  # None if every event was a repeat.
    times: list[int]


def add_events(connection: sa.Connection, batch: Sequence[Event]) -> Added:
    """Store the events that are new, with their users and items."""
    locks.live_write(connection)
    kept = _not_erased(connection, batch)
    taken = list(compress(batch, kept))
    user_keys = ensure_keys(connection, users, [event.user_id for event in taken])
    item_keys = ensure_keys(connection, items, [event.item_id for event in taken])
    pairs = [(user_keys[event.user_id], item_keys[event.item_id]) for event in taken]
    untimed = [event.time is None for event in taken]
    arrivals = _arrival_times(connection, list(compress(pairs, untimed)))
    # A serial only has to differ among one user's events on one item at one instant.
    serials = count(-random.getrandbits(61) - len(batch))
    rows = [
        (*pair, next(arrivals) if event.time is None else event.time, *event[3:], next(serials))
        for pair, event in zip(pairs, taken, strict=True)
    ]
    stored = rows_at(connection, compress(rows, map(not_, untimed))) + rows_named(connection, rows)
    originals = list(find_originals(rows, stored))
    new = [original is None for original in originals]

    if imported := {row for row in originals if row and row[SERIAL] > 0}:
        execute_for_each(connection, events.update().values(serial=-events.c.serial), imported)
    change = None
    if fresh := list(compress(rows, new)):
        bulk.insert(connection, events, COLUMNS, fresh)
        payload = {
            "users": {event.user_id: user_keys[event.user_id] for event in compress(taken, new)},
            "items": {event.item_id: item_keys[event.item_id] for event in compress(taken, new)},
            "events": [row[FIELDS] for row in fresh],
        }
        change = record(connection, "events", payload)
    return Added(
        _spread([row[0] for row in rows], kept, 0),
        _spread([row[1] for row in rows], kept, 0),
        _spread(new, kept, False),
        change,
        _spread([row[2] for row in rows], kept, 0),
    )


def _not_erased(connection: sa.Connection, batch: Sequence[Event]) -> list[bool]:
    """A queue may resend an event from before its user's erasure. One with no time is of now."""
    until = erased_until(connection, {event.user_id for event in batch if event.time is not None})
    return [
        event.user_id not in until or event.time is None or event.time > until[event.user_id]
        for event in batch
    ]


def _arrival_times(connection: sa.Connection, pairs: list[tuple[int, int]]) -> Iterator[int]:
    """Times for events that came with none. Those of one user share an instant, as a basket does.

    Each repeat of an item comes a millisecond after the last, even if that one was stored by
    another request. So repeats keep their order, and none passes for a duplicate. It also comes
    after one that a wrong time zone has dated hours ahead, so that it can withdraw that like.
    """
    now, repeats = now_ms(), dict.fromkeys(pairs, 0)
    ahead = f"time BETWEEN {now} AND {now + DAY}"
    key = COLUMNS[:2]
    found = bulk.lookup(connection, events, key, [*repeats], [*key, "time"], ahead)
    later = sorted(found, key=itemgetter(2))
    instants = {user: time + 1 for user, _, time in later if time <= now + _NEAR_FUTURE}
    after = {(user, item): time + 1 for user, item, time in later}
    for pair in pairs:
        yield max(instants.get(pair[0], now), after.get(pair, now)) + repeats[pair]
        repeats[pair] += 1


def _spread[T](values: list[T], kept: Sequence[bool], missing: T) -> list[T]:
    """The reverse of `compress`.

    >>> _spread([7, 8], [True, False, True], 0)
    [7, 0, 8]
    """
    if len(values) == len(kept):
        return values
    rest = iter(values)
    return [next(rest) if is_kept else missing for is_kept in kept]
