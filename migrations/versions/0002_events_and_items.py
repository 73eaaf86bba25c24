"""Users, items, events, imports, uploaded weights, erasures and the home's secret."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Number = sa.Double[float]().with_variant(sa.Numeric[float](asdecimal=False), "sqlite")


def upgrade() -> None:
    _create_users()
    _create_items()
    _create_events()
    op.create_table(
        "imports",
        sa.Column("id", Key),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("added", sa.BigInteger, nullable=False),
        sa.Column("disputed", sa.BigInteger, nullable=False),
        sa.Column("last_serial", sa.BigInteger, nullable=False),
        sa.Column("serials", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_imports"),
    )
    op.create_table(
        "weights",
        sa.Column("name", sa.Text),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_weights"),
    )
    secret = op.create_table("secret", sa.Column("value", sa.LargeBinary, nullable=False))
    op.bulk_insert(secret, [{"value": secrets.token_bytes(32)}])


def _create_users() -> None:
    op.create_table(
        "users",
        sa.Column("key", Key),
        sa.Column("id", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_users"),
        sa.UniqueConstraint("id", name="uq_users_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "erasures",
        sa.Column("digest", sa.Text),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_erasures"),
    )


def _create_items() -> None:
    def fields() -> list[sa.Column[Any]]:
        return [
            sa.Column("title", sa.Text),
            sa.Column("categories", sa.Text),
            sa.Column("value", sa.Double),
            sa.Column("available", sa.Boolean),
            sa.Column("absent", sa.Boolean),
        ]

    op.create_table(
        "items",
        sa.Column("key", Key),
        sa.Column("id", sa.Text, nullable=False),
        *fields(),
        sa.PrimaryKeyConstraint("key", name="pk_items"),
        sa.UniqueConstraint("id", name="uq_items_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "item_layers",
        sa.Column("item_key", sa.BigInteger),
        sa.Column("import_id", sa.BigInteger),
        *fields(),
        sa.PrimaryKeyConstraint("item_key", "import_id", name="pk_item_layers"),
        sqlite_with_rowid=False,
    )


def _create_events() -> None:
    op.create_table(
        "events",
        sa.Column("user_key", sa.BigInteger),
        sa.Column("item_key", sa.BigInteger),
        sa.Column("time", sa.BigInteger),
        sa.Column("serial", sa.BigInteger),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("rating", Number),
        sa.Column("quantity", Number),
        sa.Column("event_id", sa.Text),
        sa.PrimaryKeyConstraint("user_key", "item_key", "time", "serial", name="pk_events"),
        sqlite_with_rowid=False,
    )
    named = sa.text("event_id IS NOT NULL")
    op.create_index(
        "ix_events_event_id",
        "events",
        ["event_id"],
        unique=True,
        sqlite_where=named,
        postgresql_where=named,
    )
