"""The home's secret, which keys the hashes of erased ids and signs list ids."""

import sqlalchemy as sa

from fairtail_service.storage.schema import metadata

secret = sa.Table("secret", metadata, sa.Column("value", sa.LargeBinary, nullable=False))


def home_secret(connection: sa.Connection) -> bytes:
    value: bytes = connection.execute(sa.select(secret.c.value)).scalar_one()
    return value
