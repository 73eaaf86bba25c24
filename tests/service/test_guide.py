"""Runs the commands of docs/guide.md, and checks what it says of their answers."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.calls import ids, list_for, ok, post_event
from tests.support.service import eventually

GUIDE = Path(__file__).parents[2] / "docs" / "guide.md"
QUICKLY = {"FAIRTAIL_TRAIN__PRESET": "fast"}


def test_the_guide_works_as_written(real_data, start_server, tmp_path):
    (tmp_path / "online_retail.csv.gz").symlink_to(real_data / "online-retail/online_retail.csv.gz")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script):
        environment = os.environ | QUICKLY | {"PATH": path, "no_proxy": "*"}
        result = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    script = "".join(re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    before, after = script.split("fairtail serve\n")
    assert "include_seen" in run(before)
    server = start_server(tmp_path / "fairtail-data", **QUICKLY)
    after = after.replace("localhost:8000", server.url).replace("curl", r"curl -w '\n'")
    *answers, _ = run(after).splitlines()
    plain, dearer, *_, home, product, again, basket = map(json.loads, answers[:-5])
    unknown, _, known, postage, job = map(json.loads, answers[-5:])

    def price(answer):
        return sum(ok(server.http.get(f"/items/{item}"))["value"] for item in ids(answer))

    assert price(dearer) > price(plain)
    assert "22699" in ids(basket) and price(basket) <= 5 * 5
    assert ids(home)[0] == "22423" and len(ids(home)) == 12
    jumbo_bags = [item["title"].startswith("JUMBO BAG") for item in product["items"]]
    assert (len(jumbo_bags), sum(jumbo_bags)) == (8, 2)
    bought = {event["item_id"] for event in ok(server.http.get("/users/17850"))["events"]}
    assert len(bought.intersection(ids(again))) == 6
    assert (unknown["source"], known["source"]) == ("popular", "personal")
    assert "unavailable" in postage["reasons"][0]
    dearest = list_for(server.http, "17850", weights="value", alpha=1, k=100, explain=True)
    assert not [item for item in dearest["items"] if re.search(r"POSTAGE|\bFEE\b", item["title"])]
    with (tmp_path / "newsletter.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 5 * (4372 + 1) and rows[0]["title"]
    post_event(server.http, rows[0]["user_id"], rows[0]["item_id"], list_id=rows[0]["list_id"])
    eventually(lambda: ok(server.http.get("/metrics/bias?tag=email"))["interactions"] == 1)

    eventually(lambda: ok(server.http.get(f"/jobs/{job['job_id']}"))["finished_at"], 240)
    eventually(lambda: list_for(server.http, "amelie")["model_version"] == 2)
