"""The containers' commands and topology, as plain processes. No image is built."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml

from tests.support.planted import taste_groups
from tests.support.servers import new_database, program
from tests.support.service import TRAINING_SECONDS, eventually, run_cli

ROOT = Path(__file__).parents[2]
SECRETS = {
    "POSTGRES_PASSWORD": "pg-secret",
    "REDIS_PASSWORD": "redis-secret",
    "FAIRTAIL_API_KEY": "api-secret",
    "FAIRTAIL_ADMIN_KEY": "admin-secret",
}


def compose_config(variables):
    with tempfile.NamedTemporaryFile("w") as file:
        print(
            *(f"{name}={value}" for name, value in variables.items()),
            sep="\n",
            file=file,
            flush=True,
        )
        command = [program("docker-compose"), "--env-file", file.name, "config"]
        environment = {"PATH": os.environ["PATH"]}
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_password(missing):
    result = compose_config({name: SECRETS[name] for name in SECRETS if name != missing})
    assert result.returncode != 0 and "set it in .env" in result.stderr


def test_what_the_image_copies_exists_and_is_not_ignored():
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.M)
    sources = set(" ".join(copies).split())
    assert sources == set(re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), re.M))
    assert [source for source in sources if not (ROOT / source).exists()] == []


def test_the_composed_services_import_train_and_serve(
    own_postgres, own_redis, start_server, start_command, tmp_path
):
    services = yaml.safe_load(compose_config(SECRETS).stdout)["services"]
    postgres = sa.make_url(new_database(own_postgres))
    places = {
        "postgres:5432/fairtail": f"127.0.0.1:{postgres.port}/{postgres.database}",
        "redis:6379/0": own_redis.url.partition("@")[2],
        "/models": str(tmp_path / "models"),
        "0.0.0.0": "127.0.0.1",
        "8000": "0",
    }

    def moved_here(name):
        """The service's command and variables, with our addresses for the containers'."""
        text = json.dumps([services[name]["command"], services[name]["environment"]])
        return json.loads(re.sub("|".join(map(re.escape, places)), lambda m: places[m[0]], text))

    (serve, *options), variables = moved_here("api")
    assert serve == "serve"
    api = start_server(tmp_path / "api", *options, **variables)
    health_check = re.search(r'^ +CMD \["python", (.*)\]$', (ROOT / "Dockerfile").read_text(), re.M)
    check = json.loads(f"[{health_check[1].replace('8000', api.url.rpartition(':')[2])}]")
    assert subprocess.run([sys.executable, *check]).returncode == 0

    command, variables = moved_here("worker")
    variables["FAIRTAIL_TRAIN__PRESET"] = "fast"
    events = tmp_path / "events.csv"
    events.write_text("user,item\n" + "".join(f"{u},{i}\n" for u, i in taste_groups()))
    run_cli("import", "events", events, home=tmp_path / "worker", **variables).check_returncode()
    worker = start_command(*command, home=tmp_path / "worker", **variables)

    # The schedule finds new data, so nobody has to ask for the first model.
    eventually(lambda: api.http.get("/readyz").is_success, TRAINING_SECONDS)
    assert api.http.get("/recommend/u0-0").status_code == 401
    key = {"Authorization": "Bearer api-secret"}
    eventually(
        lambda: api.http.get("/recommend/u0-0", headers=key).json().get("source") == "personal"
    )

    worker.terminate()
    assert (api.stop(), worker.wait(30)) == (0, 0)
    assert "-secret" not in api.log.read_text() + worker.stdout.read()
    assert subprocess.run([sys.executable, *check], capture_output=True).returncode != 0
