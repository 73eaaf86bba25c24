"""Servers and disks of a test's own, which it may stop, freeze or fill."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis
import sqlalchemy as sa

from tests.support.service import eventually


def spare_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    """Debian keeps servers off a user's PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    installed += Path("/usr/sbin").glob(name)
    return shutil.which(name) or (installed and installed[-1]) or pytest.skip(f"{name} is absent")


class OwnServer:
    def __init__(self, command, url, ping, stop_signal, **as_user):
        self.url = url
        self._command, self._ping, self._stop_signal = command, ping, stop_signal
        self._as_user = as_user

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = psutil.Popen(list(map(str, self._command)), **quiet, **self._as_user)
        eventually(self._answers, 60)

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(self._stop_signal)
            self.process.wait(30)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers on them."""
        self.process.suspend()
        family = [self.process, *self.process.children()]
        try:
            _signal_all(family, psutil.Process.suspend)
            yield
        finally:
            _signal_all(family, psutil.Process.resume)

    def _answers(self):
        with suppress(psycopg.OperationalError, redis.RedisError, ConnectionError):
            self._ping(self.url)
            return True
        return False


def _signal_all(processes, action):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            action(process)


@pytest.fixture(scope="session")
def own_postgres():
    """Its password, `pg-secret`, is required."""
    as_user = {"cwd": "/"}
    # Not under pytest's folder, which the postgres user may not enter.
    with tempfile.TemporaryDirectory() as folder:
        data, password = Path(folder, "data"), Path(folder, "password")
        password.write_text("pg-secret")
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        initdb = [program("initdb"), data, "-NU", "fairtail", "-A", "md5", "--pwfile", password]
        subprocess.run([*initdb, "-E", "UTF8"], check=True, capture_output=True, **as_user)
        port = spare_port()
        server = OwnServer(
            [program("postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", folder],
            f"postgresql://fairtail:pg-secret@127.0.0.1:{port}/postgres",
            lambda url: psycopg.connect(url).close(),
            psutil.signal.SIGINT,
            **as_user,
        )
        server.start()
        yield server
        server.stop()


def new_database(server, options=""):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
    return server.url.removesuffix("postgres") + name


@pytest.fixture
def pooler(own_postgres, tmp_path):
    """PgBouncer in transaction mode, before every database of `own_postgres`."""
    behind, port = sa.make_url(own_postgres.url), spare_port()
    (tmp_path / "users.txt").write_text(f'"{behind.username}" "{behind.password}"')
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={behind.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_file = {tmp_path / 'users.txt'}\npool_mode = transaction\n"
        "default_pool_size = 3\nserver_round_robin = 1\n"
    )
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
    server = OwnServer(
        [program("pgbouncer"), *as_user, tmp_path / "pgbouncer.ini"],
        behind.set(port=port).render_as_string(hide_password=False),
        lambda url: psycopg.connect(url).close(),
        psutil.signal.SIGTERM,
    )
    server.start()
    yield server
    server.stop()


@pytest.fixture
def own_redis(tmp_path):
    """Its password, `redis-secret`, is required."""
    port = spare_port()
    options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", tmp_path]
    options += ["--unixsocket", "redis.sock"]
    server = OwnServer(
        [program("redis-server"), *options, "--requirepass", "redis-secret"],
        f"redis://:redis-secret@127.0.0.1:{port}/0",
        lambda url: redis.Redis.from_url(url, retry=None).ping(),
        psutil.signal.SIGTERM,
    )
    server.start()
    yield server
    server.stop()


@pytest.fixture
def s3_bucket(monkeypatch):
    """The URL of an empty bucket, on a server in this process."""
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s3-secret")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    bucket = f"s3://test-{uuid.uuid4().hex}"
    s3fs.S3FileSystem(skip_instance_cache=True).mkdir(bucket)
    yield bucket
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture
def small_disk(tmp_path):
    """A folder that is a file system of 16 MB."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk takes the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk, leaving):
    """The disk with only that many bytes free."""
    filler = disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(disk).free - leaving))
    yield
    filler.unlink()
