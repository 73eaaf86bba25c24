"""Uploaded weights go from a JSON object to an Arrow stream of ids and numbers."""

import orjson
import pyarrow as pa
import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

weights = sa.table("weights", sa.column("name", sa.Text), sa.column("vector", sa.LargeBinary))
SCHEMA = pa.schema({"item_id": pa.string(), "weight": pa.float64()})


def upgrade() -> None:
    connection = op.get_bind()
    for name in connection.scalars(sa.select(weights.c.name)).all():
        named = weights.c.name == name
        old = connection.execute(sa.select(weights.c.vector).where(named)).scalar_one()
        vector, stream = orjson.loads(old), pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, SCHEMA) as writer:
            writer.write_table(pa.table([list(vector), list(vector.values())], schema=SCHEMA))
        new = stream.getvalue().to_pybytes()
        connection.execute(weights.update().where(named).values(vector=new))
