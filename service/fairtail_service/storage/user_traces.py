"""What measurement has to remember of a user. It follows a merge, and goes with an erasure."""

import sqlalchemy as sa

from fairtail_service.storage.schema import Key, metadata

# A click on a list, which a purchase may follow; or a list's sale, which a refund may follow.
touches = sa.Table(
    "touches",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("user_key", sa.BigInteger, nullable=False),
    sa.Column("item_key", sa.BigInteger, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("units", sa.Double, nullable=False),  # 0 for a click; negative for a refund.
    sa.Column("order_id", sa.Text),
    sa.Column("served_at", sa.BigInteger, nullable=False),
    sa.Column("bucket", sa.BigInteger, nullable=False),
    sa.Column("model_version", sa.BigInteger, nullable=False),
    sa.Column("alpha_step", sa.BigInteger, nullable=False),
    sa.Column("weights", sa.Text, nullable=False),
    sa.Column("tag", sa.Text, nullable=False),
    sa.Column("expires_at", sa.BigInteger, nullable=False, index=True),
    sa.Index(None, "user_key", "item_key"),
)
# Who is in a running experiment. By id, since a user has no key until their first event.
participants = sa.Table(
    "participants",
    metadata,
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("experiment", sa.BigInteger, primary_key=True),
    sa.Column("arm", sa.BigInteger, nullable=False),
    sa.Column("bucket", sa.BigInteger, nullable=False),
    sa.Column("joined_at", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)


def erase_traces(connection: sa.Connection, user_id: str, user_key: int | None) -> None:
    connection.execute(participants.delete().where(participants.c.user_id == user_id))
    if user_key is not None:
        connection.execute(touches.delete().where(touches.c.user_key == user_key))


def merge_traces(
    connection: sa.Connection,
    from_id: str,
    from_key: int | None,
    into_id: str,
    into_key: int | None,
) -> None:
    """People often log in only to pay, so the account takes over the visitor's clicks, and their
    place in each experiment that it had not joined itself.
    """
    column = participants.c
    joined = sa.select(column.experiment).where(column.user_id == into_id).correlate(None)
    places = participants.update().where(column.user_id == from_id)
    connection.execute(places.where(column.experiment.not_in(joined)).values(user_id=into_id))
    if from_key is not None and into_key is not None:
        theirs = touches.update().where(touches.c.user_key == from_key)
        connection.execute(theirs.values(user_key=into_key))
    erase_traces(connection, from_id, from_key)
