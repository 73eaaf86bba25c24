"""Items' attributes, such as their brand."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table in "items", "item_layers":
        op.add_column(table, sa.Column("attributes", sa.Text))
