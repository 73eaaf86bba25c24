"""Storing a file's items, as a layer over the catalogue."""

import sqlalchemy as sa

from fairtail.data.catalogue import Item
from fairtail.files.item_file import ItemRows
from fairtail_service.storage import bulk, imports, locks
from fairtail_service.storage.bulk import find_keys
from fairtail_service.storage.changes import record
from fairtail_service.storage.database import upsert
from fairtail_service.storage.import_keys import claim_keys
from fairtail_service.storage.items import (
    BASE_LAYER,
    FIELDS,
    flatten,
    items,
    keys_in_layer,
    layers,
    merged_attributes,
    stored_fields,
)

UNDOABLE = 10
"""How many of the latest item imports keep their layers. A nightly one must not fill the disk."""


def import_items(connection: sa.Connection, rows: ItemRows, *, sync: bool) -> imports.Import:
    """An empty cell keeps what is stored. With `sync`, items not in the file become unavailable."""
    locks.file_import(connection)
    known = sum(len(find_keys(connection, items, batch)) for batch in rows.batches())
    entry = imports.add_import(connection, "items", rows.summary.name, len(rows), len(rows) - known)
    for batch in rows.batches():
        keys = claim_keys(connection, items, batch)
        layer = ((keys[name], entry.id, *_layer_of(item, sync)) for name, item in batch.items())
        bulk.insert(connection, layers, ("item_key", "import_id", *FIELDS), layer)
    if sync:
        others = sa.except_(sa.select(items.c.key), keys_in_layer(entry.id)).subquery()
        absent = sa.select(others.c.key, sa.literal(entry.id), sa.true())
        connection.execute(layers.insert().from_select(["item_key", "import_id", "absent"], absent))

    locks.live_write(connection)  # PUT /items writes to the same rows.
    flatten(connection, keys_in_layer(entry.id))
    undoable = [
        e for e in imports.list_imports(connection) if (e.kind, e.state) == ("items", "done")
    ]
    for old in undoable[:-UNDOABLE]:
        _merge_into_base(connection, old.id)
    record(connection, "catalogue")
    return entry


def count_absent(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).where(items.c.absent)).scalar_one()


def _layer_of(item: Item, sync: bool) -> list[object]:
    said = {name: value for name, value in item._asdict().items() if value not in (None, (), {})}
    fields = ({"absent": False} if sync else {}) | stored_fields(said)
    return [fields.get(name) for name in FIELDS]


def _merge_into_base(connection: sa.Connection, import_id: int) -> None:
    of_import = layers.c.import_id == import_id
    both = layers.c.import_id.in_([BASE_LAYER, import_id])
    if whole := merged_attributes(connection, both):
        of_item = layers.c.item_key == sa.bindparam("item")
        connection.execute(layers.update().where(of_import, of_item), whole)
    lowered = sa.select(layers.c.item_key, sa.literal(BASE_LAYER), *layers.c[FIELDS])
    insert = upsert(connection, layers).from_select(layers.c.keys(), lowered.where(of_import))
    merged = {name: sa.func.coalesce(insert.excluded[name], layers.c[name]) for name in FIELDS}
    connection.execute(insert.on_conflict_do_update(index_elements=layers.primary_key, set_=merged))
    connection.execute(layers.delete().where(of_import))
    imports.set_state(connection, import_id, "final")
