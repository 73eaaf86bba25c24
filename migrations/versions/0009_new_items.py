"""Each version notes how far the catalogue reached, which tells the items added since."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    column = sa.Column("last_item_key", sa.BigInteger, nullable=False, server_default="0")
    op.add_column("versions", column)
    op.execute("UPDATE versions SET last_item_key = (SELECT coalesce(max(key), 0) FROM items)")
