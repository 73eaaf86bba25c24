"""Users, and their erasure."""

import hashlib
from collections.abc import Collection

import orjson
import sqlalchemy as sa

from fairtail.data.fields import now
from fairtail_service.storage import bulk, locks
from fairtail_service.storage.bulk import all_keys
from fairtail_service.storage.changes import Change, changes, record
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.schema import Key, home_secret, metadata
from fairtail_service.storage.user_traces import erase_traces

_WORTH_A_QUERY = 50  # Hashing this many ids takes as long as asking if anyone was ever erased.

users = sa.Table(
    "users",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sqlite_autoincrement=True,
)
erasures = sa.Table(
    "erasures",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("until", sa.BigInteger, nullable=False),
)


def user_keys(connection: sa.Connection) -> dict[str, int]:
    return all_keys(connection, users)


def erase_user(connection: sa.Connection, user_id: str) -> Change:
    """Delete a user and their events, and keep imports and late resends from bringing those back.

    An id that is not stored is barred too: it may be in a file that is yet to be imported.
    """
    locks.deletion(connection)
    # Their events may be dated ahead of our clock, by a wrong time zone for one.
    times = [now()]
    key = connection.scalar(users.delete().where(users.c.id == user_id).returning(users.c.key))
    if key is not None:
        theirs = events.delete().where(events.c.user_key == key)
        times += connection.scalars(theirs.returning(events.c.time))
        scrub_log(connection, user_id, key)
    erase_traces(connection, user_id, key)
    bar(connection, user_id, max(times))
    return record(connection, "erasure", {"user": key})


def bar(connection: sa.Connection, user_id: str, until: int) -> None:
    """Skip this id's events up to that time, should they come again."""
    until = max([until, *erased_until(connection, [user_id]).values()])
    digest = _digest(home_secret(connection), user_id)
    connection.execute(erasures.delete().where(erasures.c.digest == digest))
    connection.execute(erasures.insert(), {"digest": digest, "until": until})


def erased_until(connection: sa.Connection, user_ids: Collection[str]) -> dict[str, int]:
    """For those of the users who were erased, the time up to which their events stay erased."""
    if len(user_ids) > _WORTH_A_QUERY and not connection.scalar(erasures.select().limit(1)):
        return {}
    secret = home_secret(connection)
    ids = {_digest(secret, user_id): user_id for user_id in user_ids}
    found = bulk.lookup(connection, erasures, ["digest"], list(zip(ids)), ["digest", "until"])
    return {ids[digest]: until for digest, until in found}


def _digest(secret: bytes, user_id: str) -> str:
    keyed = hashlib.blake2b(user_id.encode(), key=secret, digest_size=16, person=b"erasure")
    return keyed.hexdigest()


def scrub_log(connection: sa.Connection, user_id: str, key: int) -> None:
    """Rewrite the changes that name the user. Deleting them would make slower workers reload."""
    position = sa.func.instr if connection.dialect.name == "sqlite" else sa.func.pg_catalog.position
    mention = sa.literal(orjson.dumps({user_id: key})[1:-1], sa.LargeBinary)
    naming = sa.select(changes.c.revision, changes.c.payload).where(
        changes.c.kind == "events", position(changes.c.payload, mention) > 0
    )
    for revision, stored in connection.execute(naming).all():
        payload = orjson.loads(stored)
        payload["users"].pop(user_id, None)
        payload["events"] = [event for event in payload["events"] if event[0] != key]
        rewritten = changes.update().values(payload=orjson.dumps(payload))
        connection.execute(rewritten.where(changes.c.revision == revision))
