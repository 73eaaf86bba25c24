"""A change log that is bounded in bytes, and imports that hold up no live write."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    # These can be gigabytes, and only tell running workers what the tables already hold.
    op.execute("DELETE FROM changes WHERE kind IN ('events', 'items')")
    for table in ("revision", "changes"):
        op.add_column(
            table, sa.Column("position", sa.BigInteger, nullable=False, server_default="0")
        )

    named = sa.text("event_id IS NOT NULL")
    op.drop_index("ix_events_event_id", "events")
    op.create_index(
        "ix_events_event_id", "events", ["event_id"], sqlite_where=named, postgresql_where=named
    )
    op.create_table(
        "key_claims",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite")),
        sa.PrimaryKeyConstraint("number", name="pk_key_claims"),
        sqlite_autoincrement=True,
    )
    op.add_column("imports", sa.Column("removed_in", sa.BigInteger))
