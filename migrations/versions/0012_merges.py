"""Which events moved from a visitor to an account."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "merges",
        sa.Column("visitor_id", sa.Text, nullable=False),
        sa.Column("visitor_key", sa.BigInteger, nullable=False),
        sa.Column("user_key", sa.BigInteger, nullable=False),
        sa.Column("item_key", sa.BigInteger, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
    )
    for column in ("visitor_id", "user_key"):
        op.create_index(f"ix_merges_{column}", "merges", [column])
