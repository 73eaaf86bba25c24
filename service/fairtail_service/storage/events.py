"""Events that arrive live."""

import random
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import sqlalchemy as sa

from fairtail_service.storage import bulk, locks
from fairtail_service.storage.bulk import ensure_keys
from fairtail_service.storage.changes import Change, record
from fairtail_service.storage.event_rows import COLUMNS, FIELDS, SERIAL, events, find_originals
from fairtail_service.storage.items import items
from fairtail_service.storage.users import users

_PRIMARY_KEY = [column.name for column in events.primary_key]
_MAKE_LIVE = (
    events.update()
    .where(*(events.c[name] == sa.bindparam(f"old_{name}") for name in _PRIMARY_KEY))
    .values(serial=-events.c.serial)
)


class Event(NamedTuple):
    """Its values have been through `fairtail.data.fields`."""

    user_id: str
    item_id: str
    time: int
    type: str = ""
    rating: float | None = None
    quantity: float | None = None
    event_id: str | None = None


class Added(NamedTuple):
    """One entry in each list for each event given."""

    user_keys: list[int]
    item_keys: list[int]
    new: list[bool]
    change: Change | None  # None if every event was a repeat.


def add_events(connection: sa.Connection, batch: Sequence[Event]) -> Added:
    """Store the events that are new, with their users and items."""
    locks.live_write(connection)
    user_keys = ensure_keys(connection, users, [event.user_id for event in batch])
    item_keys = ensure_keys(connection, items, [event.item_id for event in batch])
    # A serial only has to differ among one user's events on one item at one instant.
    first_serial = -random.getrandbits(61) - len(batch)
    rows = [
        (user_keys[event.user_id], item_keys[event.item_id], *event[2:], serial)
        for serial, event in enumerate(batch, first_serial)
    ]
    originals = list(find_originals(connection, rows))
    new = [original is None for original in originals]

    if imported := {row for row in originals if row and row[SERIAL] > 0}:
        names = [f"old_{name}" for name in COLUMNS]
        connection.execute(_MAKE_LIVE, [dict(zip(names, row, strict=True)) for row in imported])
    change = None
    if fresh := list(compress(rows, new)):
        bulk.insert(connection, events, COLUMNS, fresh)
        payload = {
            "users": {event.user_id: user_keys[event.user_id] for event in compress(batch, new)},
            "items": {event.item_id: item_keys[event.item_id] for event in compress(batch, new)},
            "events": [row[FIELDS] for row in fresh],
        }
        change = record(connection, "events", payload)
    return Added([row[0] for row in rows], [row[1] for row in rows], new, change)
