"""Placements: named sets of list options."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "placements",
        sa.Column("name", sa.Text),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("steering", sa.JSON),
        sa.PrimaryKeyConstraint("name", name="pk_placements"),
    )
