"""Uploaded weight vectors."""

import re
from collections.abc import Mapping

import orjson
import sqlalchemy as sa

from fairtail.errors import BadInput, NotFound
from fairtail.ranking.weights import BUILT_IN
from fairtail_service.storage import locks
from fairtail_service.storage.changes import Change, record
from fairtail_service.storage.schema import metadata

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"
MAX_UPLOADS = 20

weights = sa.Table(
    "weights",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),  # JSON: a number by item id.
)


def put_weights(connection: sa.Connection, name: str, vector: Mapping[str, float]) -> Change:
    _check_name(name)
    locks.live_write(connection)
    connection.execute(weights.delete().where(weights.c.name == name))
    others = connection.execute(sa.select(sa.func.count()).select_from(weights)).scalar_one()
    if others >= MAX_UPLOADS:
        raise BadInput(
            f"There are {MAX_UPLOADS} uploaded weight vectors already. Delete one first."
        )
    connection.execute(weights.insert(), {"name": name, "vector": orjson.dumps(vector)})
    return record(connection, "weights", {"name": name})


def delete_weights(connection: sa.Connection, name: str) -> Change:
    _check_name(name)
    if not connection.execute(weights.delete().where(weights.c.name == name)).rowcount:
        raise NotFound(f"No weights are named {name}. GET /weights lists them.")
    return record(connection, "weights", {"name": name})


def load_weights(connection: sa.Connection) -> dict[str, dict[str, float]]:
    rows = connection.execute(weights.select().order_by(weights.c.name))
    return {row.name: orjson.loads(row.vector) for row in rows}


def _check_name(name: str) -> None:
    if name in BUILT_IN:
        raise BadInput(f"The {name} weights are built in and cannot be changed. Use another name.")
    if not re.fullmatch(NAME_PATTERN, name):
        raise BadInput("Name weights with up to 40 letters, digits, hyphens and underscores.")
