"""Prices and orders of events, the clicks and sales that lists are credited with, experiments."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Number = sa.Double[float]().with_variant(sa.Numeric[float](asdecimal=False), "sqlite")


def upgrade() -> None:
    op.add_column("events", sa.Column("price", Number))
    op.add_column("events", sa.Column("order_id", sa.Text))
    _create_touches()
    _create_experiments()


def _create_touches() -> None:
    op.create_table(
        "touches",
        sa.Column("key", Key),
        *_whole("user_key", "item_key", "time"),
        sa.Column("units", sa.Double, nullable=False),
        sa.Column("order_id", sa.Text),
        *_whole("served_at", "bucket", "model_version", "alpha_step"),
        sa.Column("weights", sa.Text, nullable=False),
        sa.Column("tag", sa.Text, nullable=False),
        *_whole("expires_at"),
        sa.PrimaryKeyConstraint("key", name="pk_touches"),
    )
    op.create_index("ix_touches_user_key_item_key", "touches", ["user_key", "item_key"])
    op.create_index("ix_touches_expires_at", "touches", ["expires_at"])


def _create_experiments() -> None:
    op.create_table(
        "experiments",
        sa.Column("key", Key),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("placement", sa.Text, nullable=False),
        sa.Column("arms", sa.JSON, nullable=False),
        *_whole("started_at"),
        sa.Column("stopped_at", sa.BigInteger),
        sa.Column("adopted", sa.Text),
        sa.Column("outcome", sa.Text),
        sa.PrimaryKeyConstraint("key", name="pk_experiments"),
        sa.UniqueConstraint("name", name="uq_experiments_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "arm_counts",
        *_whole("experiment", "arm", "bucket", "lists", "impressions", "tail_impressions", "wins"),
        sa.PrimaryKeyConstraint("experiment", "arm", "bucket", name="pk_arm_counts"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "participants",
        sa.Column("user_id", sa.Text),
        *_whole("experiment", "arm", "bucket", "joined_at"),
        sa.PrimaryKeyConstraint("user_id", "experiment", name="pk_participants"),
        sqlite_with_rowid=False,
    )


def _whole(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=False) for name in names]
