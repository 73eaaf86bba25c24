"""The change log, through which every worker follows every write."""

from contextlib import closing
from typing import Any, Literal, NamedTuple

import orjson
import sqlalchemy as sa

from fairtail_service.storage import bulk
from fairtail_service.storage.schema import Key, metadata

Kind = Literal[
    "events", "items", "catalogue", "weights", "erasure", "promotion", "reload", "placement"
]
KEPT_BYTES = 32 << 20
_TRIMS = 32  # For each `KEPT_BYTES` written.
_BYTES_PER_ROW = 200  # Beside its payload.
_DATA_KINDS = ("events", "items", "catalogue", "erasure", "reload")

# `position` counts all the bytes ever logged, up to the end of that revision.
revision = sa.Table(
    "revision",
    metadata,
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("position", sa.BigInteger, nullable=False, server_default="0"),
)
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("revision", Key, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("payload", sa.LargeBinary, nullable=False),
    sa.Column("position", sa.BigInteger, nullable=False, server_default="0"),
)

# As text, since SQLAlchemy's work on a statement is a tenth of a small write.
_BUMP = "UPDATE revision SET number = number + 1, position = position + {} RETURNING *"
_INSERT = "INSERT INTO changes (revision, position, kind, payload)"


class Change(NamedTuple):
    revision: int
    kind: Kind
    payload: Any


def record(connection: sa.Connection, kind: Kind, payload: Any = None) -> Change:
    """Log a change, as the last step of its transaction.

    The counter's row stays locked until the commit, so revision order is commit order.
    """
    packed = orjson.dumps(payload)
    size = len(packed) + _BYTES_PER_ROW
    number, position = _append(connection, kind, packed, size)
    if position % (KEPT_BYTES // _TRIMS) < size:
        recent = sa.select(changes.c.revision).where(changes.c.position > position - KEPT_BYTES)
        oldest_kept = recent.order_by(changes.c.revision).limit(1).scalar_subquery()
        connection.execute(changes.delete().where(changes.c.revision < oldest_kept))
    connection.info["changed"] = True
    return Change(number, kind, payload)


def _append(connection: sa.Connection, kind: Kind, payload: bytes, size: int) -> tuple[int, int]:
    bump = _BUMP.format(size)
    with closing(bulk.cursor_of(connection)) as cursor:
        if connection.dialect.name == "sqlite":
            [(number, position)] = cursor.execute(bump)
            cursor.execute(f"{_INSERT} VALUES (?, ?, ?, ?)", [number, position, kind, payload])
        else:
            both = f"WITH r AS ({bump}) {_INSERT} SELECT *, %s, %b FROM r"
            [(number, position)] = cursor.execute(
                f"{both} RETURNING revision, position", [kind, payload]
            )
    return number, position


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
