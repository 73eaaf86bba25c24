"""Uploaded weight vectors."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from fairtail.arrays import Doubles
from fairtail.errors import BadInput, NotFound
from fairtail.ranking.weights import BUILT_IN
from fairtail_service.storage import locks
from fairtail_service.storage.changes import Change, record
from fairtail_service.storage.schema import metadata

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"
MAX_UPLOADS = 20
_SCHEMA = pa.schema({"item_id": pa.string(), "weight": pa.float64()})
_ITEMS_AT_ONCE = 20_000

weights = sa.Table(
    "weights",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),  # An Arrow stream of `_SCHEMA`.
)


@dataclass(frozen=True)
class WeightVector:
    """Two arrays, which take a tenth of a dict's memory and load with no work for each item.

    >>> WeightVector.of([("parasol", 5), ("scarf", -1)]).for_items(["scarf", "mug"])
    array([-1.,  0.])
    """

    table: pa.Table

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, float]]) -> Self:
        """In small parts, between which other threads can run."""
        rest, parts = iter(pairs), []
        while part := list(islice(rest, _ITEMS_AT_ONCE)):
            parts.append(pa.record_batch(list(zip(*part, strict=True)), schema=_SCHEMA))
        return cls(pa.Table.from_batches(parts, _SCHEMA))

    def __len__(self) -> int:
        return len(self.table)

    def for_items(self, item_ids: Sequence[str], missing: float = 0) -> Doubles:
        """The weight of each of these distinct items."""
        found = pc.index_in(self.table["item_id"], pa.array(item_ids, pa.string()))
        values = np.full(len(item_ids), missing, np.float64)
        values[found.drop_null().to_numpy()] = self.table["weight"].filter(found.is_valid())
        return values

    def others_than(self, item_ids: Sequence[str]) -> list[str]:
        """The items that it names, but for these."""
        named = self.table["item_id"]
        others: list[str] = named.filter(
            pc.invert(pc.is_in(named, pa.array(item_ids, pa.string())))
        ).to_pylist()
        return others


def put_weights(connection: sa.Connection, name: str, vector: WeightVector) -> Change:
    _check_name(name)
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, _SCHEMA) as writer:
        writer.write_table(vector.table)
    locks.live_write(connection)
    connection.execute(weights.delete().where(weights.c.name == name))
    others = connection.execute(sa.select(sa.func.count()).select_from(weights)).scalar_one()
    if others >= MAX_UPLOADS:
        raise BadInput(
            f"There are {MAX_UPLOADS} uploaded weight vectors already. Delete one first."
        )
    connection.execute(weights.insert(), {"name": name, "vector": stream.getvalue().to_pybytes()})
    return record(connection, "weights", {"name": name})


def delete_weights(connection: sa.Connection, name: str) -> Change:
    _check_name(name)
    if not connection.execute(weights.delete().where(weights.c.name == name)).rowcount:
        raise NotFound(f"No weights are named {name}. GET /weights lists them.")
    return record(connection, "weights", {"name": name})


def load_vector(connection: sa.Connection, name: str) -> WeightVector | None:
    """None if it has been deleted."""
    stream = connection.scalar(sa.select(weights.c.vector).where(weights.c.name == name))
    return None if stream is None else WeightVector(pa.ipc.open_stream(stream).read_all())


def vector_names(connection: sa.Connection) -> Sequence[str]:
    return connection.scalars(sa.select(weights.c.name).order_by(weights.c.name)).all()


def _check_name(name: str) -> None:
    if name in BUILT_IN:
        raise BadInput(f"The {name} weights are built in and cannot be changed. Use another name.")
    if not re.fullmatch(NAME_PATTERN, name):
        raise BadInput("Name weights with up to 40 letters, digits, hyphens and underscores.")
