"""Whether a retrain would have anything new to learn from."""

import sqlalchemy as sa

from fairtail_service.storage.changes import changes, latest_revision

_DATA_KINDS = ("events", "items", "erasure", "reload")


def data_changed_since(connection: sa.Connection, revision: int) -> bool:
    """A change that has left the log counts, since it may have been one to the data."""
    other = changes.c.revision > revision, changes.c.kind.not_in(_DATA_KINDS)
    others = connection.execute(sa.select(sa.func.count()).where(*other)).scalar_one()
    return latest_revision(connection) - revision > others
