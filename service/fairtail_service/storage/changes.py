"""The change log, through which every worker follows every write."""

from typing import Any, Literal, NamedTuple

import orjson
import sqlalchemy as sa

from fairtail_service.storage.schema import Key, metadata

Kind = Literal["events", "items", "weights", "erasure", "promotion", "reload"]
KEPT_REVISIONS = 10_000
_TRIM_EVERY = 100
_DATA_KINDS = ("events", "items", "erasure", "reload")

revision = sa.Table("revision", metadata, sa.Column("number", sa.BigInteger, nullable=False))
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("revision", Key, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("payload", sa.LargeBinary, nullable=False),
)

_BUMP = revision.update().values(number=revision.c.number + 1).returning(revision.c.number)


class Change(NamedTuple):
    revision: int
    kind: Kind
    payload: Any


def record(connection: sa.Connection, kind: Kind, payload: Any = None) -> Change:
    """Log a change, as the last step of its transaction.

    The counter's row stays locked until the commit, so revision order is commit order.
    """
    number: int = connection.execute(_BUMP).scalar_one()
    row = {"revision": number, "kind": kind, "payload": orjson.dumps(payload)}
    connection.execute(changes.insert(), row)
    if number % _TRIM_EVERY == 0:
        connection.execute(changes.delete().where(changes.c.revision <= number - KEPT_REVISIONS))
    connection.info["changed"] = True
    return Change(number, kind, payload)


def latest_revision(connection: sa.Connection) -> int:
    number: int = connection.execute(sa.select(revision.c.number)).scalar_one()
    return number


def since(connection: sa.Connection, number: int) -> list[Change] | None:
    """The changes after a revision, or None if the log no longer holds them all."""
    latest = latest_revision(connection)
    if latest == number:
        return []
    newer = changes.select().where(changes.c.revision.between(number + 1, latest))
    rows = connection.execute(newer.order_by(changes.c.revision)).all()
    if len(rows) != latest - number:
        return None
    return [Change(row.revision, row.kind, orjson.loads(row.payload)) for row in rows]


def data_changed_since(connection: sa.Connection, revision: int) -> bool:
    """Whether a retrain would have anything new to learn from.

    A change that has left the log counts, since it may have been one to the data.
    """
    other = changes.c.revision > revision, changes.c.kind.not_in(_DATA_KINDS)
    others = connection.execute(sa.select(sa.func.count()).where(*other)).scalar_one()
    return latest_revision(connection) - revision > others
