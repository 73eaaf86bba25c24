"""Placements: named sets of list options."""

from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from fairtail.errors import BadInput, NotFound
from fairtail_service.storage import locks
from fairtail_service.storage.changes import Change, record
from fairtail_service.storage.schema import metadata

MAX_PLACEMENTS = 50  # Each is a tag, and the live counts tell this many tags apart.
Options = Mapping[str, Any]

placements = sa.Table(
    "placements",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("steering", sa.JSON),  # How its tail target has fared since the last edit.
)


def load_placements(connection: sa.Connection) -> dict[str, Options]:
    query = sa.select(placements.c.name, placements.c.options).order_by(placements.c.name)
    return {row.name: row.options for row in connection.execute(query)}


def load_steering(connection: sa.Connection) -> dict[str, Mapping[str, Any] | None]:
    query = sa.select(placements.c.name, placements.c.steering)
    return {row.name: row.steering for row in connection.execute(query)}


def update_steering(
    connection: sa.Connection,
    name: str,
    options: Options,
    update: Callable[[Mapping[str, Any] | None], Mapping[str, Any]],
) -> None:
    """Unless the placement has been edited since it had these options."""
    locks.serialise(connection, "placements")
    named = placements.c.name == name
    row = connection.execute(placements.select().where(named)).first()
    if row and row.options == options:
        connection.execute(placements.update().where(named).values(steering=update(row.steering)))


def put_placement(connection: sa.Connection, name: str, options: Options) -> Change:
    """Create it, or replace all its options."""
    locks.serialise(connection, "placements")
    connection.execute(placements.delete().where(placements.c.name == name))
    others = connection.execute(sa.select(sa.func.count()).select_from(placements)).scalar_one()
    if others >= MAX_PLACEMENTS:
        raise BadInput(f"There are {MAX_PLACEMENTS} placements already. Delete one first.")
    connection.execute(placements.insert(), {"name": name, "options": options})
    return record(connection, "placement", {"name": name, "options": options})


def delete_placement(connection: sa.Connection, name: str) -> Change:
    locks.serialise(connection, "placements")
    if not connection.execute(placements.delete().where(placements.c.name == name)).rowcount:
        raise NotFound(no_placement(name))
    return record(connection, "placement", {"name": name, "options": None})


def no_placement(name: str) -> str:
    return f"There is no placement {name!r}. GET /placements lists them."
