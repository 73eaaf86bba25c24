"""The commands of the operations page, as they are written there."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from fairtail_service.settings import Settings
from tests.support.servers import new_database, program
from tests.support.service import open_client

PAGE = (Path(__file__).parents[2] / "docs/operations.md").read_text()
BLOCKS = re.findall(r"```sh\n(.*?)```", PAGE.partition("## Backup and restore")[2], re.S)


@pytest.mark.parametrize(
    ("tool", "back_up", "restore"),
    [("sqlite3", *BLOCKS[:2]), ("pg_dump", *BLOCKS[2:])],
    ids=["sqlite", "postgresql"],
)
def test_a_restored_backup_serves_the_same_lists_and_carries_on(
    tool, back_up, restore, open_site, request, tmp_path
):
    def place(name):
        where = {"home": tmp_path / name}
        if tool == "pg_dump":
            where["database_url"] = new_database(request.getfixturevalue("own_postgres"))
            where["artifact_url"] = str(tmp_path / f"{name}-models")
        return where

    def run(script, where):
        variables = {f"FAIRTAIL_{name.upper()}": str(value) for name, value in where.items()}
        variables["PATH"] = f"{Path(program(tool)).parent}:{os.environ['PATH']}"
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=variables, check=True)

    old, new = place("old"), place("new")
    open_site(**old).train()
    with open_client(Settings(**old)) as client:
        shown = client.get("/recommend/u0-0").json()
        click = {"user_id": "u0-0", "item_id": shown["items"][0]["item_id"]}
        client.post("/events", json=click).raise_for_status()
        expected = client.get("/recommend/u0-0?preview=true").json()
        run(back_up, old)

    run(restore, new)
    with open_client(Settings(**new)) as client:
        assert client.get("/recommend/u0-0?preview=true").json() == expected
    assert open_site(**new, likes=[("newcomer", "i0-0")]).train().model_version == 2
