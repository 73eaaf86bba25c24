"""Real servers and real data. Where one is absent its tests skip, or fail if CI needs them."""

import os
import uuid
from pathlib import Path

import psycopg
import pytest
import redis
import sqlalchemy as sa

from fairtail_service.storage.database import Database

POSTGRES_URL = os.getenv("FAIRTAIL_TEST_POSTGRES", "postgresql://postgres@127.0.0.1:5432/postgres")
REDIS_URL = os.getenv("FAIRTAIL_TEST_REDIS", "redis://127.0.0.1:6379/15")


@pytest.fixture
def postgres_url():
    """An empty database of the test's own."""
    try:
        admin = psycopg.connect(POSTGRES_URL, autocommit=True, connect_timeout=2)
    except psycopg.OperationalError:
        pytest.skip("no PostgreSQL server answers; set FAIRTAIL_TEST_POSTGRES to one's URL")
    name = f"fairtail_test_{uuid.uuid4().hex}"
    with admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield sa.make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def redis_url():
    try:
        with redis.Redis.from_url(REDIS_URL, socket_connect_timeout=1) as client:
            client.ping()
    except redis.RedisError:
        pytest.skip("no Redis server answers; set FAIRTAIL_TEST_REDIS to one's URL")
    return REDIS_URL


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(database_url):
    """Each backend in turn, through the real migrations."""
    database = Database(database_url)
    database.migrate()
    yield database
    database.close()


@pytest.fixture(scope="session")
def real_data():
    folder = os.getenv("FAIRTAIL_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set FAIRTAIL_TEST_DATA to the folder of public data sets")
    return Path(folder).resolve()
