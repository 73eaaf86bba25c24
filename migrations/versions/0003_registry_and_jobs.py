"""Model versions, their promotions, and training jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ACTIVE = sa.text("finished_at IS NULL")


def upgrade() -> None:
    op.create_table(
        "versions",
        sa.Column("version", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("artifact", sa.Text, nullable=False),
        sa.Column("checksum", sa.Text, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("data_revision", sa.BigInteger, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("overrides", sa.JSON, nullable=False),
        sa.Column("configured", sa.JSON, nullable=False),
        sa.Column("report", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("version", name="pk_versions"),
    )
    op.create_table(
        "promotions",
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("rolled_back", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_promotions"),
    )
    op.create_index("ix_promotions_version", "promotions", ["version"])
    op.create_table(
        "loose_artifacts",
        sa.Column("artifact", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("artifact", name="pk_loose_artifacts"),
    )
    op.create_table(
        "jobs",
        sa.Column("job_id", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("reset", sa.Boolean, nullable=False),
        sa.Column("stage", sa.Text),
        sa.Column("progress", sa.Float, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("lease", sa.Text),
        sa.Column("lease_until", sa.BigInteger),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("model_version", sa.Integer),
        sa.Column("promoted", sa.Boolean),
        sa.Column("reason", sa.Text),
        sa.PrimaryKeyConstraint("job_id", name="pk_jobs"),
    )
    op.create_index(
        "uq_jobs_active",
        "jobs",
        [sa.text(f"({ACTIVE})")],
        unique=True,
        sqlite_where=ACTIVE,
        postgresql_where=ACTIVE,
    )
