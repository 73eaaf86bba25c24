import asyncio
from contextlib import closing, suppress

import pytest

from fairtail.errors import BadInput
from fairtail_service.storage import changes, notices
from fairtail_service.storage.database import Database
from tests.support.service import eventually


@pytest.fixture
def connect(tmp_path, own_redis):
    def connect(name="shop"):
        database = Database(f"sqlite:///{tmp_path / name}", own_redis.url)
        database.migrate()
        return closing(database)

    return connect


def test_without_redis_workers_look_anyway_and_nothing_is_shared():
    alone = notices.Notices()
    asyncio.run(asyncio.wait_for(alone.wait(), 10))
    alone.cache("answer", b"42", 60)
    assert alone.cached("answer") is None


def test_a_commit_wakes_other_workers_also_after_redis_restarts(connect, own_redis, monkeypatch):
    monkeypatch.setattr(notices, "POLL_SECONDS", 600)

    async def is_woken(attempts):
        for _ in range(attempts):
            with writer.write() as connection:
                changes.record(connection, "reload")
            with suppress(TimeoutError):
                await asyncio.wait_for(reader.notices.wait(), 0.1)
                return True
        return False

    async def scenario():
        assert await is_woken(50)
        with own_redis.stopped():
            await is_woken(1)  # A notice may have been on its way.
            assert not await is_woken(3)
        assert await is_woken(100)

    with connect() as writer, connect() as reader:
        asyncio.run(scenario())


def test_answers_are_shared_within_one_installation_while_redis_answers(connect, own_redis):
    with connect() as one, connect() as replica, connect("another shop") as stranger:
        one.notices.cache("answer", b"42", 60)
        assert replica.notices.cached("answer") == b"42"
        assert stranger.notices.cached("answer") is None
        with own_redis.frozen():
            assert replica.notices.cached("answer") is None
        eventually(lambda: replica.notices.cached("answer") == b"42")


def test_redis_can_be_reached_through_its_socket(own_redis, tmp_path):
    url = f"unix://:redis-secret@{tmp_path}/redis.sock"
    with closing(Database(f"sqlite:///{tmp_path / 'shop'}", url)) as database:
        database.notices.cache("answer", b"42", 60)
        assert database.notices.cached("answer") == b"42"


@pytest.mark.parametrize(
    "url", ["redis://:hunter2/@127.0.0.1", "redis://:hunter2@127.0.0.1?ssl=true"]
)
def test_a_bad_url_is_refused_without_quoting_it(tmp_path, url):
    with pytest.raises(BadInput, match="redis_url must look like") as refusal:
        Database(f"sqlite:///{tmp_path / 'shop'}", url)
    assert "hunter2" not in str(refusal.value)
