"""An experiment's figures and verdicts.

Lists and clicks come from its counts. Spending is read from the events themselves, so it follows
imports, undos, merges and erasures, and costs nothing as events arrive.
"""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from fairtail.arrays import Doubles
from fairtail_service.bias.figures import moment
from fairtail_service.bias.revenue import LARGEST_AMOUNT, units_of
from fairtail_service.bias.statistics import BUCKETS, Comparison, Ratio, compare, split_is_off
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.experiments import COUNTED, Experiment, arm_counts
from fairtail_service.storage.items import items
from fairtail_service.storage.user_traces import participants
from fairtail_service.storage.users import users

_FIGURES = {
    "ctr": ("wins", "impressions"),
    "revenue_per_user": ("revenue", "users"),
    "tail_share": ("tail_impressions", "impressions"),
}
_SPLIT_IS_OFF = (
    "The split is off: the arms' numbers of users differ by more than chance allows. Something "
    "keeps users out of one arm, such as requests that fail there, so do not trust the verdicts."
)


class ArmComparison(Comparison):
    users_needed: int | None = Field(description="`traffic_needed`, in further users of all arms.")


class ArmResult(BaseModel):
    name: str
    options: dict[str, Any]
    model_version: int | None
    users: int
    lists: int
    impressions: int
    interactions: int
    revenue: float = Field(description="All that its users spent after joining, less refunds.")
    ctr: float | None
    revenue_per_user: float | None
    tail_share: float | None = Field(description="The share of impressions outside the head.")
    versus_baseline: dict[str, ArmComparison] | None = Field(
        None, exclude_if=lambda value: value is None
    )


class Outcome(BaseModel):
    arms: list[ArmResult]
    warnings: list[str]


class Summary(BaseModel):
    name: str
    placement: str
    status: Literal["running", "stopped"]
    started_at: datetime
    stopped_at: datetime | None
    adopted: str | None


class Report(Outcome, Summary):
    """The baseline is the first arm."""


def summary_of(experiment: Experiment) -> Summary:
    stopped = experiment.stopped_at
    return Summary(
        name=experiment.name,
        placement=experiment.placement,
        status="running" if stopped is None else "stopped",
        started_at=moment(experiment.started_at),
        stopped_at=None if stopped is None else moment(stopped),
        adopted=experiment.adopted,
    )


def report_of(connection: sa.Connection, experiment: Experiment) -> Report:
    return Report(**dict(summary_of(experiment)), **dict(outcome_of(connection, experiment)))


def outcome_of(connection: sa.Connection, experiment: Experiment) -> Outcome:
    if experiment.outcome is not None:
        return Outcome.model_validate_json(experiment.outcome)
    sums = _sums(connection, experiment)
    joined = [int(count) for count in sums["users"].sum(axis=1)]
    baseline, *others = figures = [
        {name: Ratio(sums[over][at], sums[under][at]) for name, (over, under) in _FIGURES.items()}
        for at in range(len(joined))
    ]

    def versus(name: str, figure: Ratio) -> ArmComparison:
        found = compare(baseline[name], figure, tests=len(others) * len(_FIGURES))
        more = found.traffic_needed
        needed = None if more is None else math.ceil(more * sum(joined))
        return ArmComparison(**dict(found), users_needed=needed)

    arms = [
        ArmResult(
            **arm._asdict(),
            **{name: sums[name][at].sum() for name in ("users", "lists", "impressions", "revenue")},
            interactions=sums["wins"][at].sum(),
            **{name: figure.value for name, figure in its.items()},
            versus_baseline={name: versus(name, its[name]) for name in its} if at else None,
        )
        for at, (arm, its) in enumerate(zip(experiment.arms, figures, strict=True))
    ]
    return Outcome(arms=arms, warnings=[_SPLIT_IS_OFF] if split_is_off(joined) else [])


def _sums(connection: sa.Connection, experiment: Experiment) -> dict[str, Doubles]:
    """Each by arm and bucket."""
    sums = {n: np.zeros((len(experiment.arms), BUCKETS)) for n in (*COUNTED, "users", "revenue")}
    counted = arm_counts.select().where(arm_counts.c.experiment == experiment.key)
    for row in connection.execute(counted):
        for name in COUNTED:
            sums[name][row.arm, row.bucket] = getattr(row, name)
    place = participants.c.arm, participants.c.bucket
    heads = sa.select(*place, sa.func.count()).where(participants.c.experiment == experiment.key)
    for arm, bucket, count in connection.execute(heads.group_by(*place)):
        sums["users"][arm, bucket] = count
    for arm, bucket, type_name, sign, amount in _spending(connection, experiment):
        sums["revenue"][arm, bucket] += units_of(type_name, sign) * amount
    return sums


def _spending(connection: sa.Connection, experiment: Experiment) -> Iterable[Any]:
    """Amounts with no sign, by all that decides it: the type, and the sign of the quantity."""
    quantity = events.c.quantity
    price = sa.func.coalesce(events.c.price, items.c.value, 0)
    amount = sa.cast(sa.func.abs(sa.func.coalesce(quantity, 1)) * price, sa.Double)
    sign = sa.case((quantity < 0, -1), (quantity >= 0, 1)).label("sign")
    group = participants.c.arm, participants.c.bucket, events.c.type, sign
    return connection.execute(
        sa.select(*group, sa.func.sum(amount))
        .join_from(participants, users, users.c.id == participants.c.user_id)
        .join(events, events.c.user_key == users.c.key)
        .join(items, items.c.key == events.c.item_key)
        .where(participants.c.experiment == experiment.key)
        .where(events.c.time >= participants.c.joined_at, sa.func.abs(amount) <= LARGEST_AMOUNT)
        .group_by(*group)
    )
