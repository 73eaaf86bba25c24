"""The catalogue.

Each import of items lays what it says over what was said before, so that it can be lifted off
again. `items` holds the result: for each field, the value in the top layer that has one. Each
attribute counts as a field of its own.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import orjson
import sqlalchemy as sa

from fairtail.data.catalogue import NO_ATTRIBUTES, Item
from fairtail.errors import NotFound
from fairtail_service.storage import bulk, locks
from fairtail_service.storage.bulk import all_keys, ensure_keys
from fairtail_service.storage.changes import Change, record
from fairtail_service.storage.database import upsert
from fairtail_service.storage.schema import Key, metadata

BASE_LAYER = 0
"""Holds what came over HTTP, and what imports said that can no longer be undone."""

_FIELD_TYPES = {
    "title": sa.Text,
    "categories": sa.Text,  # A JSON list.
    "value": sa.Double,
    "available": sa.Boolean,
    # Missing from a synced file. Apart from `available`, so that a later file can bring the item
    # back without also bringing back those that someone switched off.
    "absent": sa.Boolean,
    "attributes": sa.Text,  # A JSON object.
}
FIELDS = tuple(_FIELD_TYPES)

items = sa.Table(
    "items",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    *(sa.Column(name, kind) for name, kind in _FIELD_TYPES.items()),
    sqlite_autoincrement=True,
)
layers = sa.Table(
    "item_layers",
    metadata,
    sa.Column("item_key", sa.BigInteger, primary_key=True),
    sa.Column("import_id", sa.BigInteger, primary_key=True),
    *(sa.Column(name, kind) for name, kind in _FIELD_TYPES.items()),
    sqlite_with_rowid=False,
)
# A synced file marks an item as absent in a layer. Only a deletion does so with none.
_deleted = items.c.absent.is_(True) & ~sa.exists().where(layers.c.item_key == items.c.key)


def item_keys(connection: sa.Connection) -> dict[str, int]:
    return all_keys(connection, items)


def load_catalogue(connection: sa.Connection) -> dict[str, Item]:
    """Every item, those known only from events included, oldest first."""
    rows = connection.execute(items.select().order_by(items.c.key))
    return {item_id: item_of(*fields) for _, item_id, *fields in rows}


def upsert_items(connection: sa.Connection, edits: Sequence[Mapping[str, Any]]) -> Change:
    """Each edit has an `item_id`. A field that it leaves out is kept; None clears one."""
    locks.live_write(connection)
    keys = ensure_keys(connection, items, (edit["item_id"] for edit in edits))
    said: dict[int, dict[str, Any]] = {key: {} for key in keys.values()}
    for edit in edits:
        said[keys[edit["item_id"]]] |= stored_fields(edit)

    alike: dict[tuple[str, ...], list[int]] = {}
    for key, fields in said.items():
        alike.setdefault(tuple(fields), []).append(key)
    for names, group in alike.items():
        _write_base(connection, names, {key: said[key] for key in group})

    edited = bulk.listed(connection, list(said))
    flatten(connection, edited)
    rows = connection.execute(items.select().where(items.c.key.in_(edited)).order_by(items.c.key))
    payload = [[key, item_id, *item_of(*fields)] for key, item_id, *fields in rows]
    return record(connection, "items", payload)


def delete_item(connection: sa.Connection, item_id: str) -> Change:
    """Its row stays, because events refer to it. Whatever next describes it brings it back."""
    locks.deletion(connection)
    cleared = items.update().values(dict.fromkeys(FIELDS) | {"absent": True})
    key = connection.scalar(cleared.where(items.c.id == item_id, ~_deleted).returning(items.c.key))
    if key is None:
        raise NotFound(no_item(item_id))
    connection.execute(layers.delete().where(layers.c.item_key == key))
    return record(connection, "items", [[key, item_id, None, [], None, False, {}]])


def deleted_items(connection: sa.Connection, among: Sequence[str] | None = None) -> set[str]:
    chosen = sa.true() if among is None else items.c.id.in_(bulk.listed(connection, among))
    return set(connection.scalars(sa.select(items.c.id).where(chosen, _deleted)))


def no_item(item_id: str) -> str:
    return f"There is no item {item_id!r}. Add it with PUT /items."


def _write_base(
    connection: sa.Connection, names: Sequence[str], said: Mapping[int, Mapping[str, Any]]
) -> None:
    """Set the same fields of several items, clearing the layers above so that these show."""
    insert = upsert(connection, layers)
    changed = {name: insert.excluded[name] for name in ("import_id", *names)}
    connection.execute(
        insert.on_conflict_do_update(index_elements=layers.primary_key, set_=changed),
        [{"item_key": key, "import_id": BASE_LAYER, **fields} for key, fields in said.items()],
    )
    if names:
        above = layers.c.import_id != BASE_LAYER
        chosen = layers.c.item_key.in_(bulk.listed(connection, list(said)))
        connection.execute(layers.update().where(above, chosen).values(dict.fromkeys(names)))


def keys_in_layer(import_id: int) -> sa.Select[Any]:
    return sa.select(layers.c.item_key).where(layers.c.import_id == import_id)


def flatten(connection: sa.Connection, keys: sa.Select[Any]) -> None:
    """Work out these items' fields from their layers."""
    top = {
        name: sa.select(layers.c[name])
        .where(layers.c.item_key == items.c.key, layers.c[name].is_not(None))
        .order_by(layers.c.import_id.desc())
        .limit(1)
        .scalar_subquery()
        for name in FIELDS
    }
    connection.execute(items.update().where(items.c.key.in_(keys)).values(top))
    if merged := merged_attributes(connection, layers.c.item_key.in_(keys)):
        connection.execute(items.update().where(items.c.key == sa.bindparam("item")), merged)


def merged_attributes(
    connection: sa.Connection, chosen: sa.ColumnElement[bool]
) -> list[dict[str, Any]]:
    """`item` and `attributes`, where the top one of the chosen layers lacks one from below it."""
    query = sa.select(layers.c.item_key, layers.c.attributes).order_by(*layers.primary_key)
    query = query.where(chosen, layers.c.attributes.is_not(None))
    merged = []
    with connection.execute(query.execution_options(yield_per=10_000)) as rows:
        for key, group in groupby(rows, lambda row: row.item_key):
            stack = [orjson.loads(row.attributes) for row in group]
            whole = {name: text for layer in stack for name, text in layer.items()}
            if whole != stack[-1]:
                merged.append({"item": key, "attributes": orjson.dumps(whole).decode()})
    return merged


def stored_fields(said: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: said[name] for name in Item._fields if name in said}
    for name in "categories", "attributes":
        if fields.get(name) is not None:
            fields[name] = orjson.dumps(fields[name]).decode()
    if "available" in fields:
        fields["absent"] = False
    return fields


def item_of(
    title: str | None,
    categories: str | None,
    value: float | None,
    available: bool | None,
    absent: bool | None,
    attributes: str | None,
) -> Item:
    names = tuple(orjson.loads(categories)) if categories else ()
    named = orjson.loads(attributes) if attributes else NO_ATTRIBUTES
    return Item(title or None, names, value, False if absent else available, named)


def items_of_change(payload: Iterable[Any]) -> Iterator[tuple[int, str, Item]]:
    """The key, id and new state of each item in an "items" change."""
    for key, item_id, title, categories, *others in payload:
        yield key, item_id, Item(title, tuple(categories), *others)
