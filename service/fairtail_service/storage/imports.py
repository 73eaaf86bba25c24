"""The record of imports, and of which events each one holds."""

import zlib
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
import sqlalchemy as sa

from fairtail.arrays import Flags
from fairtail.data.fields import now
from fairtail_service.storage.schema import Key, metadata

Kind = Literal["events", "items"]
State = Literal["done", "undone", "final"]
"""A final import is too old to undo."""

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", Key, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("file", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("added", sa.BigInteger, nullable=False),
    sa.Column("disputed", sa.BigInteger, nullable=False, default=0),
    sa.Column("last_serial", sa.BigInteger, nullable=False, default=0),
    # One bit for each serial, set for the events that the import added or found already there.
    sa.Column("serials", sa.LargeBinary),
    sa.Column("removed_in", sa.BigInteger),  # The revision at which an undo took its events away.
)


class Import(NamedTuple):
    id: int
    kind: Kind
    file: str
    time: int
    state: State
    rows: int  # The file's distinct events or items.
    added: int  # Those of them that were new.
    disputed: int  # Events whose id an earlier import had stored with other fields.


def list_imports(connection: sa.Connection) -> list[Import]:
    columns = [imports.c[name] for name in Import._fields]
    return [Import(*row) for row in connection.execute(sa.select(*columns).order_by(imports.c.id))]


def add_import(
    connection: sa.Connection, kind: Kind, file: str, rows: int, added: int, disputed: int = 0
) -> Import:
    number = (connection.scalar(sa.select(sa.func.max(imports.c.id))) or 0) + 1
    printable = "".join(letter if letter.isprintable() else "?" for letter in file)
    entry = Import(number, kind, printable, now(), "done", rows, added, disputed)
    connection.execute(imports.insert(), entry._asdict())
    return entry


def set_state(connection: sa.Connection, import_id: int, state: State) -> None:
    connection.execute(imports.update().where(imports.c.id == import_id), {"state": state})


def mark_undone(connection: sa.Connection, import_id: int, removed_in: int | None) -> None:
    values = {"state": "undone", "removed_in": removed_in}
    connection.execute(imports.update().where(imports.c.id == import_id), values)


def events_undone_since(connection: sa.Connection, revision: int, imported_by: datetime) -> bool:
    """Whether an undo after that revision removed events that had been imported by that time."""
    undone = imports.c.removed_in > revision, imports.c.time <= imported_by.timestamp() * 1000
    return bool(connection.scalar(sa.select(sa.exists().where(*undone))))


def last_serial(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(imports.c.last_serial))) or 0


def save_serials(connection: sa.Connection, import_id: int, held: Flags) -> None:
    """`held` reaches to the last serial given out so far."""
    packed = zlib.compress(np.packbits(held).tobytes())
    values = {"serials": packed, "last_serial": len(held) - 1}
    connection.execute(imports.update().where(imports.c.id == import_id), values)


def load_serials(connection: sa.Connection, import_id: int) -> Flags:
    """Whether the import holds each serial, up to the last one given out so far."""
    query = sa.select(imports.c.serials).where(imports.c.id == import_id)
    bits = np.frombuffer(zlib.decompress(connection.execute(query).scalar_one()), np.uint8)
    return np.unpackbits(bits, count=last_serial(connection) + 1).view(np.bool_)
