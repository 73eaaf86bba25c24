import os
import pkgutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import fairtail_service
from fairtail.errors import BadInput, FairtailError
from fairtail_service.errors import Busy, Unavailable
from fairtail_service.settings import Settings
from fairtail_service.storage import changes, locks
from fairtail_service.storage.database import Database
from fairtail_service.storage.schema import metadata
from tests.support.servers import new_database
from tests.support.service import eventually


# SQLite cannot describe an index on an expression. That of the jobs has a test of its own.
@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_build_the_declared_tables(database):
    for module in pkgutil.walk_packages(fairtail_service.__path__, "fairtail_service."):
        import_module(module.name)
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_replicas_that_start_together_migrate_once(database_url):
    replica = (
        "import sys, alembic.command; from fairtail_service.storage.database import Database;"
        "database = Database(sys.argv[1]); print(flush=True); input(); database.migrate()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    command = [sys.executable, "-c", replica, database_url]
    replicas = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for process in replicas:
        process.stdout.readline()
    for process in replicas:
        process.stdin.write(b"\n")
    for process in replicas:
        process.communicate()

    assert [process.returncode for process in replicas] == [0, 0, 0]
    with closing(Database(database_url)) as database, database.read() as connection:
        assert connection.execute(changes.revision.select()).all() == [(0, 0)]


def test_a_long_write_delays_other_writes_but_not_opening(database, database_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "alembic", None)
    with database.write() as importing, closing(Database(database_url)) as other:
        locks.migration(importing)
        changes.record(importing, "reload")
        other.migrate()
        with pytest.raises(Busy), other.write() as connection:
            changes.record(connection, "reload")


def test_no_writer_starves_in_a_stream_of_writes(database):
    def write_often(_):
        for _ in range(20):
            with database.write() as connection:
                changes.record(connection, "reload")
                time.sleep(0.03)

    with ThreadPoolExecutor(5) as pool:  # In all, they take longer than a writer waits.
        list(pool.map(write_often, range(5)))
    with database.read() as connection:
        assert changes.latest_revision(connection) == 100


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(FairtailError, match="newer fairtail"):
        database.migrate()


def test_a_file_that_is_no_database_is_named_as_damaged(tmp_path):
    (tmp_path / "junk.db").write_bytes(b"junk" * 1000)
    with pytest.raises(Unavailable, match="damaged"):
        Database(f"sqlite:///{tmp_path / 'junk.db'}").migrate()


def test_a_home_may_have_any_name(open_site, tmp_path):
    site = open_site(tmp_path / "50% off? #1 *[é]::x")
    site.registry.load(site.train().model_version)
    assert (site.home / "fairtail.db").exists() and site.file_of(1).exists()


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "sqlite://",
        "mysql://me:hunter2@127.0.0.1/shop",
        "postgresql://me:p@hunter2@127.0.0.1/shop",
        "postgresql://me:hunter2/shop",
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(url):
    with pytest.raises(BadInput, match="database_url must look like") as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)


def test_a_wrong_password_is_reported_without_quoting_it(own_postgres):
    with pytest.raises(Unavailable, match="password authentication failed") as refusal:
        Database(own_postgres.url.replace("pg-secret", "hunter2")).migrate()
    assert "hunter2" not in str(refusal.value)


def test_a_slow_query_is_waited_for_but_a_frozen_server_is_not(own_postgres):
    def sleep(seconds):
        with database.read() as connection:
            return connection.scalar(sa.select(sa.func.pg_sleep(seconds))) == ""

    def answers():
        try:
            return sleep(0)
        except Unavailable:
            return False

    with closing(Database(new_database(own_postgres))) as database, ThreadPoolExecutor() as pool:
        assert sleep(1.5)
        sleeping = pool.submit(sleep, 60)
        time.sleep(0.2)
        with own_postgres.frozen():
            assert isinstance(sleeping.exception(timeout=10), Unavailable)
            assert not pool.submit(answers).result(timeout=10)
        eventually(answers)


@pytest.mark.parametrize(
    "table",
    [
        "users (name TEXT)",
        "alembic_version AS SELECT 'ae1027a6acf' AS version_num",
        "alembic_version AS SELECT '0002' AS version_num",
    ],
)
def test_another_applications_database_is_refused_and_left_alone(database_url, table):
    with closing(Database(database_url)) as database:
        with database.write() as connection:
            connection.exec_driver_sql(f"CREATE TABLE {table}")
        with pytest.raises(FairtailError, match="another application"):
            database.migrate()
        assert len(sa.inspect(database.engine).get_table_names()) == 1


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_is_not_in_utf8_is_refused(own_postgres, encoding):
    url = new_database(own_postgres, f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with closing(Database(url)) as database, pytest.raises(FairtailError, match=encoding):
        database.migrate()


def test_a_transaction_that_the_server_ends_for_idling_may_be_tried_again(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(
            f"ALTER DATABASE {admin.info.dbname} SET idle_in_transaction_session_timeout = 100"
        )
    with (
        closing(Database(postgres_url)) as database,
        pytest.raises(Unavailable, match="idle"),
        database.write() as connection,
    ):
        time.sleep(0.5)
        connection.exec_driver_sql("SELECT 1")


def test_too_old_an_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(FairtailError, match=r"needs 3\.35"):
        Database.open(Settings(home=tmp_path))


@pytest.mark.parametrize("home", ["new", "."])
def test_nobody_else_can_read_a_new_database(tmp_path, home, request):
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    with closing(Database.open(Settings(home=tmp_path / home))):
        modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")}
    assert "fairtail.db-wal" in modes and not any(modes.values())
