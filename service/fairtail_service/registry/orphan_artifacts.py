"""Artifacts that no version refers to: being written, left by a failed job, or pruned.

Only files named here are ever deleted. The store is never swept for strangers, because a restored
or a second database may be pointed at it.
"""

import sqlalchemy as sa

from fairtail_service.storage.database import upsert
from fairtail_service.storage.schema import metadata

orphans = sa.Table("loose_artifacts", metadata, sa.Column("artifact", sa.Text, primary_key=True))


def add(connection: sa.Connection, name: str) -> None:
    insert = upsert(connection, orphans).values(artifact=name)
    connection.execute(insert.on_conflict_do_nothing())


def remove(connection: sa.Connection, name: str) -> None:
    connection.execute(orphans.delete().where(orphans.c.artifact == name))


def names(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(orphans.c.artifact)))
