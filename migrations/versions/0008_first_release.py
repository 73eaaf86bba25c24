"""How far the imports of release 0.1.0 reach, since files may now be read from other columns."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "first_release",
        sa.Column("last_serial", sa.BigInteger, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
    )
    op.execute("""
        INSERT INTO first_release SELECT last_serial, time FROM imports
        WHERE kind = 'events' AND state = 'done' ORDER BY id DESC LIMIT 1""")
