"""A visitor's events become an account's, and an erasure of either id follows them."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from fairtail.errors import BadInput
from fairtail_service.errors import Unavailable
from fairtail_service.storage import locks
from fairtail_service.storage.bulk import ensure_keys
from fairtail_service.storage.changes import record
from fairtail_service.storage.event_rows import COLUMNS, FIELDS, events
from fairtail_service.storage.schema import metadata
from fairtail_service.storage.user_traces import merge_traces
from fairtail_service.storage.users import bar, erase_user, scrub_log, users

# One row for each item and instant at which events moved.
merges = sa.Table(
    "merges",
    metadata,
    sa.Column("visitor_id", sa.Text, nullable=False, index=True),
    sa.Column("visitor_key", sa.BigInteger, nullable=False),
    sa.Column("user_key", sa.BigInteger, nullable=False, index=True),
    sa.Column("item_key", sa.BigInteger, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
)


def merge_users(connection: sa.Connection, visitor_id: str, user_id: str) -> int:
    """Gives how many events moved. A resend or an import cannot bring them back to the visitor."""
    if visitor_id == user_id:
        raise BadInput("A user cannot be merged into themselves. `from` is the visitor's id.")
    _lock(connection, "merge")
    gone = users.delete().where(users.c.id == visitor_id).returning(users.c.key)
    if (visitor := connection.scalar(gone)) is None:
        merge_traces(connection, visitor_id, None, user_id, None)
        return 0
    user = ensure_keys(connection, users, [user_id])[user_id]
    merge_traces(connection, visitor_id, visitor, user_id, user)
    theirs = events.update().where(events.c.user_key == visitor).values(user_key=user)
    moved = connection.execute(theirs.returning(*events.c[COLUMNS[FIELDS]])).all()
    connection.execute(merges.update().where(merges.c.user_key == visitor).values(user_key=user))
    if places := {(event.item_key, event.time) for event in moved}:
        rows = [(visitor_id, visitor, user, *place) for place in places]
        connection.execute(
            merges.insert(), [dict(zip(merges.c.keys(), r, strict=True)) for r in rows]
        )
        bar(connection, visitor_id, max(time for _, time in places))
    record(connection, "erasure", {"user": visitor})
    _log_events(connection, user_id, user, moved)
    return len(moved)


def erase_person(connection: sa.Connection, user_id: str) -> None:
    """Erase a user with the visitors that were merged into them.

    Of a visitor, it also takes what moved to an account. The rest of that account stays.
    """
    _lock(connection, "erasure")
    key = sa.select(users.c.key).where(users.c.id == user_id).scalar_subquery()
    into_them = merges.c.user_key == key
    as_visitor = merges.c.visitor_id == user_id
    _take_back(connection, as_visitor)
    linked = merges.delete().where(into_them | as_visitor)
    visitors = {
        (row.visitor_id, row.visitor_key) for row in connection.execute(linked.returning(merges))
    }
    for visitor_id, visitor_key in visitors:
        scrub_log(connection, visitor_id, visitor_key)
    for each in {user_id, *(visitor_id for visitor_id, _ in visitors)}:
        erase_user(connection, each)


def _lock(connection: sa.Connection, what: str) -> None:
    """A running import may be storing the user's events, so this cannot go ahead beside one.

    It does not wait: each login would hold a pooled connection that live events need.
    """
    if locks.import_is_running(connection):
        raise Unavailable(
            f"An import is running, and this {what} has to follow it. Nothing was changed. "
            "Send it again when the import has ended."
        )
    locks.deletion(connection)


def _take_back(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> None:
    """Delete the events that these merges moved, and restate the histories that held them."""
    holders = users.select().where(users.c.key.in_(sa.select(merges.c.user_key).where(chosen)))
    for key, user_id in connection.execute(holders).all():
        places = sa.select(*merges.c["item_key", "time"]).where(chosen, merges.c.user_key == key)
        theirs = events.c.user_key == key
        moved = sa.tuple_(events.c.item_key, events.c.time).in_(places)
        connection.execute(events.delete().where(theirs, moved))
        scrub_log(connection, user_id, key)
        left = connection.execute(sa.select(*events.c[COLUMNS[FIELDS]]).where(theirs)).all()
        _log_events(connection, user_id, key, left, afresh=key)


def _log_events(
    connection: sa.Connection, user_id: str, key: int, rows: Sequence[sa.Row[Any]], **more: int
) -> None:
    listed = [tuple(row) for row in sorted(rows, key=lambda row: row.time)]
    record(connection, "events", {"users": {user_id: key}, "items": {}, "events": listed, **more})
