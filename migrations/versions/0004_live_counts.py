"""Live counts of impressions and wins."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "live_counts",
        sa.Column("span", sa.Integer, nullable=False),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("model_version", sa.Integer, nullable=False),
        sa.Column("alpha_step", sa.Integer, nullable=False),
        sa.Column("weights", sa.Text, nullable=False),
        sa.Column("tag", sa.Text, nullable=False),
        sa.Column("lists", sa.BigInteger, nullable=False),
        sa.Column("fallbacks", sa.BigInteger, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    op.create_index("ix_live_counts_span_start", "live_counts", ["span", "start"])
    op.create_table(
        "live_turns",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("turn", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_live_turns"),
    )
    op.create_table(
        "wins",
        sa.Column("served_at", sa.BigInteger, nullable=False),
        sa.Column("list_nonce", sa.BigInteger, nullable=False),
        sa.Column("item_key", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("served_at", "list_nonce", "item_key", name="pk_wins"),
        sqlite_with_rowid=False,
    )
