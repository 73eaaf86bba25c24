"""Taking an import back. What another import or a live write also brought stays."""

from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from fairtail.errors import NotFound
from fairtail_service.errors import Conflict
from fairtail_service.storage import bulk, imports, locks
from fairtail_service.storage.changes import record
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.import_keys import remove_unused
from fairtail_service.storage.imports import Import
from fairtail_service.storage.item_import import UNDOABLE
from fairtail_service.storage.items import flatten, keys_in_layer, layers

_SERIALS_AT_ONCE = 2_000_000  # Each round scans the events, which have no index by serial.


class Undone(NamedTuple):
    """The import, and how many of each thing went with it."""

    entry: Import
    events: int
    users: int
    items: int


def undo_import(connection: sa.Connection, import_id: int | None = None) -> Undone:
    """With no id, the latest that has not been undone."""
    locks.deletion(connection)
    entries = imports.list_imports(connection)
    entry = _choose(entries, import_id)
    removed = 0
    if entry.kind == "events":
        others = [e for e in entries if (e.kind, e.state) == ("events", "done") and e != entry]
        removed = _remove_events(connection, entry, others)
    else:
        _lift_layer(connection, entry.id)
    undone = Undone(entry, removed, *remove_unused(connection))
    change = record(connection, "reload")
    imports.mark_undone(connection, entry.id, change.revision if removed else None)
    return undone


def _choose(entries: list[Import], import_id: int | None) -> Import:
    if import_id is None:
        found = [entry for entry in entries if entry.state != "undone"]
    else:
        found = [entry for entry in entries if entry.id == import_id]
    if not found:
        named = "to undo" if import_id is None else import_id
        raise NotFound(f"There is no import {named}. `fairtail import list` shows them.")
    entry = found[-1]
    if entry.state == "undone":
        raise Conflict(f"Import {entry.id} has been undone already.")
    if entry.state == "final":
        raise Conflict(
            f"Only the latest {UNDOABLE} imports of items can be undone, and import {entry.id} is "
            "older. Import the right values over it."
        )
    return entry


def _remove_events(connection: sa.Connection, entry: Import, others: list[Import]) -> int:
    held = imports.load_serials(connection, entry.id)
    alone = held.copy()
    for other in others:
        theirs = imports.load_serials(connection, other.id)
        if other.id > entry.id and other.disputed and (held & theirs).any():
            raise Conflict(
                f"Import {other.id} repeats event ids with other fields, and the earlier ones "
                f"would stay. Undo {other.id}, then {entry.id}, and import {other.file} again."
            )
        alone &= ~theirs
    removed = 0
    for start in range(0, len(alone), _SERIALS_AT_ONCE):
        if serials := (np.flatnonzero(alone[start : start + _SERIALS_AT_ONCE]) + start).tolist():
            chosen = events.c.serial.in_(bulk.listed(connection, serials))
            in_reach = events.c.serial.between(serials[0], serials[-1])
            removed += connection.execute(events.delete().where(in_reach, chosen)).rowcount
    return removed


def _lift_layer(connection: sa.Connection, import_id: int) -> None:
    keys = connection.scalars(keys_in_layer(import_id)).all()
    connection.execute(layers.delete().where(layers.c.import_id == import_id))
    flatten(connection, bulk.listed(connection, keys))
