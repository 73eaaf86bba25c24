"""Experiments: their definitions, and the counts of those that are running."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from fairtail.errors import BadInput, NotFound
from fairtail_service.errors import Conflict
from fairtail_service.storage import locks
from fairtail_service.storage.schema import Key, metadata, now_ms
from fairtail_service.storage.user_traces import participants

KEPT_STOPPED = 200
MAX_VERSIONS = 3  # Every worker holds each one's model, and a copy of the histories for it.

experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("placement", sa.Text, nullable=False),
    sa.Column("arms", sa.JSON, nullable=False),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("stopped_at", sa.BigInteger),
    sa.Column("adopted", sa.Text),
    sa.Column("outcome", sa.Text),  # Its last figures, as JSON.
    sqlite_autoincrement=True,
)
COUNTED = ("lists", "impressions", "tail_impressions", "wins")
arm_counts = sa.Table(
    "arm_counts",
    metadata,
    *(sa.Column(name, sa.BigInteger, primary_key=True) for name in ("experiment", "arm", "bucket")),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in COUNTED),
    sqlite_with_rowid=False,
)


class Arm(NamedTuple):
    name: str
    options: dict[str, Any]
    model_version: int | None  # None for whichever is live.


class Experiment(NamedTuple):
    key: int
    name: str
    placement: str
    arms: list[Arm]  # The baseline first.
    started_at: int
    stopped_at: int | None
    adopted: str | None
    outcome: str | None

    @property
    def versions(self) -> set[int]:
        return {arm.model_version for arm in self.arms if arm.model_version}

    def arm_named(self, name: str) -> Arm:
        for arm in self.arms:
            if arm.name == name:
                return arm
        names = ", ".join(arm.name for arm in self.arms)
        raise BadInput(f"{self.name} has no arm {name!r}. Its arms are: {names}.")

    def require_running(self) -> None:
        if self.stopped_at is not None:
            raise Conflict(f"{self.name} has been stopped already.")


def all_experiments(connection: sa.Connection) -> list[Experiment]:
    """Newest first."""
    return _select(connection, sa.true())


def running_experiments(connection: sa.Connection) -> list[Experiment]:
    return _select(connection, experiments.c.stopped_at.is_(None))


def get_experiment(connection: sa.Connection, name: str) -> Experiment:
    for experiment in _select(connection, experiments.c.name == name):
        return experiment
    raise NotFound(f"There is no experiment {name!r}. GET /experiments lists them.")


def versions_on_trial(connection: sa.Connection) -> set[int]:
    return {version for each in running_experiments(connection) for version in each.versions}


def start_experiment(connection: sa.Connection, name: str, placement: str, arms: list[Arm]) -> None:
    """To repeat the request that started a running one does nothing."""
    locks.live_write(connection)
    for other in all_experiments(connection):
        running = other.stopped_at is None
        if running and (other.name, other.placement, other.arms) == (name, placement, arms):
            return
        if other.name == name:
            raise Conflict(
                f"There is an experiment {name!r} already, and to change it would spoil its "
                "figures. Start one with another name."
            )
        if running and other.placement == placement:
            raise Conflict(f"{other.name} is running on {placement}. Stop it first.")
    row = {"name": name, "placement": placement, "arms": [*map(list, arms)], "started_at": now_ms()}
    connection.execute(experiments.insert(), row)
    if len(versions_on_trial(connection)) > MAX_VERSIONS:
        raise BadInput(f"Running experiments may name {MAX_VERSIONS} model versions between them.")


def stop_experiment(
    connection: sa.Connection, name: str, adopted: str | None, outcome: str
) -> Experiment:
    """Keep its figures, and forget who took part."""
    locks.live_write(connection)
    experiment = get_experiment(connection, name)
    experiment.require_running()
    ended = experiments.update().values(stopped_at=now_ms(), adopted=adopted, outcome=outcome)
    connection.execute(ended.where(experiments.c.key == experiment.key))
    for table in participants, arm_counts:
        connection.execute(table.delete().where(table.c.experiment == experiment.key))
    stopped = sa.select(experiments.c.key).where(experiments.c.stopped_at.is_not(None))
    oldest = stopped.order_by(experiments.c.stopped_at.desc()).offset(KEPT_STOPPED).correlate(None)
    connection.execute(experiments.delete().where(experiments.c.key.in_(oldest)))
    return get_experiment(connection, name)


def _select(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[Experiment]:
    rows = connection.execute(experiments.select().where(which).order_by(experiments.c.key.desc()))
    return [Experiment(*row)._replace(arms=[Arm(*arm) for arm in row.arms]) for row in rows]
