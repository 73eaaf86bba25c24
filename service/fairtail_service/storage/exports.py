"""Writing the stored data out, in the form that an import reads back as it was."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import sqlalchemy as sa

from fairtail.data.events import NO_TIME
from fairtail.files.categories import join_categories
from fairtail.files.writer import write_table
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.items import item_of, items
from fairtail_service.storage.users import users

_EVENTS = pa.schema(
    {
        "user_id": pa.string(),
        "item_id": pa.string(),
        "timestamp": pa.timestamp("ms", "UTC"),
        "type": pa.string(),
        "rating": pa.float64(),
        "quantity": pa.float64(),
        "event_id": pa.string(),
        "price": pa.float64(),
        "order_id": pa.string(),
    }
)
_ITEMS = pa.schema(
    {
        "item_id": pa.string(),
        "title": pa.string(),
        "categories": pa.string(),
        "value": pa.float64(),
        "available": pa.bool_(),
        "attributes": pa.string(),  # A JSON object.
    }
)


def export_events(connection: sa.Connection, path: Path) -> int:
    parts = (_table(rows, _EVENTS) for rows in _batches(connection, _all_events()))
    return write_table(path, _EVENTS, parts)


def events_of_user(connection: sa.Connection, user_id: str) -> list[dict[str, Any]]:
    rows = connection.execute(_all_events().where(users.c.id == user_id)).all()
    found: list[dict[str, Any]] = _table(rows, _EVENTS).to_pylist() if rows else []
    return found


def _all_events() -> sa.Select[Any]:
    """By user and then by time, so that equal data gives equal files."""
    return (
        sa.select(
            users.c.id,
            items.c.id,
            sa.func.nullif(events.c.time, NO_TIME),
            sa.func.nullif(events.c.type, ""),
            *events.c["rating", "quantity", "event_id", "price", "order_id"],
        )
        .join_from(users, events, events.c.user_key == users.c.key)
        .join(items, items.c.key == events.c.item_key)
        .order_by(users.c.id, events.c.time, items.c.id)
        .order_by(*events.c["type", "rating", "quantity", "event_id"])
    )


def export_items(connection: sa.Connection, path: Path) -> int:
    def row(_key: int, item_id: str, *fields: Any) -> tuple[Any, ...]:
        title, categories, value, available, attributes = item_of(*fields)
        named = (
            orjson.dumps(attributes, option=orjson.OPT_SORT_KEYS).decode() if attributes else None
        )
        return item_id, title, join_categories(categories) or None, value, available, named

    batches = _batches(connection, items.select().order_by(items.c.id))
    parts = (_table([row(*stored) for stored in rows], _ITEMS) for rows in batches)
    return write_table(path, _ITEMS, parts)


def _batches(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[Sequence[Any]]:
    return connection.execute(query.execution_options(yield_per=50_000)).partitions()


def _table(rows: Sequence[Any], schema: pa.Schema) -> pa.Table:
    return pa.table(list(zip(*rows, strict=True)), schema=schema)
