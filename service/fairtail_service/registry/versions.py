"""The rows of the registry: immutable versions, and the history of which one was live."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from fairtail.errors import NotFound
from fairtail.report import Report
from fairtail_service.storage import changes
from fairtail_service.storage.experiments import versions_on_trial
from fairtail_service.storage.locks import serialise
from fairtail_service.storage.schema import metadata, now_ms

LARGEST_NUMBER = 2**31 - 1

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Column("artifact", sa.Text, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),
    sa.Column("size_bytes", sa.BigInteger, nullable=False),
    sa.Column("data_revision", sa.BigInteger, nullable=False),
    sa.Column("last_item_key", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("reason", sa.Text),
    sa.Column("overrides", sa.JSON, nullable=False),
    sa.Column("configured", sa.JSON, nullable=False),
    sa.Column("report", sa.JSON, nullable=False),
)
promotions = sa.Table(
    "promotions",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False, index=True),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("rolled_back", sa.Boolean, nullable=False),
)


class Candidate(BaseModel, frozen=True):
    """A trained model whose file is stored."""

    artifact: str = Field(description="The file's name in the artifact store.")
    checksum: str = Field(description="The file's SHA-256.")
    size_bytes: int
    data_revision: int = Field(description="Marks the data that it was trained on.")
    last_item_key: int = Field(0, exclude=True)  # Marks the catalogue as it was then.
    overrides: dict[str, Any] = Field(description="Settings that retrains will repeat.")
    configured: dict[str, Any] = Field(description="`[train]`, as it stood at the time.")
    report: Report


class Version(Candidate, frozen=True):
    version: int
    live: bool
    created_at: datetime
    promoted_at: datetime | None = Field(description="When it last went live.")
    reason: str | None = Field(description="Why it was not promoted when it was registered.")


def lock(connection: sa.Connection) -> None:
    """Take this before reading what a change to the registry or the jobs will depend on."""
    serialise(connection, "registry")


def live_version(connection: sa.Connection) -> int | None:
    newest_first = sa.select(promotions.c.version).order_by(promotions.c.number.desc())
    number: int | None = connection.scalar(newest_first.limit(1))
    return number


def get_live(connection: sa.Connection) -> Version | None:
    number = live_version(connection)
    return None if number is None else get_version(connection, number)


def get_version(connection: sa.Connection, number: int) -> Version:
    if 0 < number <= LARGEST_NUMBER:
        for version in _select(connection, versions.c.version == number):
            return version
    raise NotFound(
        f"There is no model version {number}. `fairtail models list` or GET /models lists them."
    )


def list_versions(connection: sa.Connection) -> list[Version]:
    """Newest first."""
    return _select(connection, sa.true())


def succession(connection: sa.Connection, *, with_rolled_back: bool = False) -> list[int]:
    """The live version, then those that were live before it, latest first."""
    query = (
        sa.select(promotions.c.version)
        .where(promotions.c.version.in_(sa.select(versions.c.version)))
        .where(sa.true() if with_rolled_back else ~promotions.c.rolled_back)
        .group_by(promotions.c.version)
        .order_by(sa.func.max(promotions.c.number).desc())
    )
    return list(connection.scalars(query))


def in_use(connection: sa.Connection) -> set[int]:
    """The live version, the one before it, and the one that a rollback would return to; and
    those that running experiments name.
    """
    recent = {*succession(connection, with_rolled_back=True)[:2], *succession(connection)[:2]}
    return recent | versions_on_trial(connection)


def last_old_item(connection: sa.Connection) -> int:
    """An item is new to the catalogue until no version is left that was trained before it came."""
    return connection.scalar(sa.select(sa.func.min(versions.c.last_item_key))) or 0


def artifacts(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(versions.c.artifact)))


def add(connection: sa.Connection, candidate: Candidate, reason: str | None) -> int:
    # The newest version is never pruned, so no number is used twice.
    number: int = (connection.scalar(sa.select(sa.func.max(versions.c.version))) or 0) + 1
    row = {"version": number, "created_at": now_ms(), "reason": reason}
    row["last_item_key"] = candidate.last_item_key
    connection.execute(versions.insert(), row | candidate.model_dump(mode="json"))
    return number


def make_live(connection: sa.Connection, number: int) -> None:
    row = {"version": number, "time": now_ms(), "rolled_back": False}
    connection.execute(promotions.insert(), row)
    changes.record(connection, "promotion", {"version": number})


def mark_rolled_back(connection: sa.Connection, number: int) -> None:
    """So that a second rollback goes further back, instead of returning to this version."""
    its_promotions = promotions.update().where(promotions.c.version == number)
    connection.execute(its_promotions.values(rolled_back=True))


def prune(connection: sa.Connection, keep: int) -> list[str]:
    """Delete all versions but the newest `keep` and those in use, and name their artifacts."""
    newest = sa.select(versions.c.version).order_by(versions.c.version.desc()).limit(keep)
    kept = {*connection.scalars(newest), *in_use(connection)}
    others = versions.delete().where(versions.c.version.not_in(kept))
    return list(connection.scalars(others.returning(versions.c.artifact)))


def _select(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[Version]:
    live = live_version(connection)
    promoted_at = sa.select(sa.func.max(promotions.c.time)).where(
        promotions.c.version == versions.c.version
    )
    query = sa.select(versions, promoted_at.scalar_subquery().label("promoted_at"))
    rows = connection.execute(query.where(condition).order_by(versions.c.version.desc()))
    return [Version.model_validate(row._asdict() | {"live": row.version == live}) for row in rows]
