"""Homes that a release wrote must open whole. Only HTTP and the commands are used on them."""

import csv
import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from fairtail_service.settings import Settings
from tests.support.calls import ids, list_for, ok, post_event
from tests.support.servers import program
from tests.support.service import open_client, run_cli


class Release:
    """An archive of `freeze.py`, unpacked."""

    def __init__(self, folder, database_url):
        self.folder = folder
        self.recorded = json.loads((folder / "recorded.json").read_text())
        self._database_url = database_url

    def client(self):
        return open_client(Settings(home=self.folder / "home", database_url=self._database_url))

    def run(self, *arguments):
        variables = {"FAIRTAIL_DATABASE_URL": self._database_url or ""}
        result = run_cli(*arguments, home=self.folder / "home", **variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def events(self, file="now.csv"):
        if file == "now.csv":
            self.run("export", "events", self.folder / file)
        with (self.folder / file).open() as lines:
            return list(csv.DictReader(lines))


@pytest.fixture(params=["sqlite", "postgresql"])
def release(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"0.1.0-{request.param}.zip"), tmp_path)
    if request.param == "sqlite":
        return Release(tmp_path, None)
    url = request.getfixturevalue("postgres_url")
    restore = [program("psql"), "--set", "ON_ERROR_STOP=1", "--file", tmp_path / "dump.sql", url]
    subprocess.run(restore, check=True, capture_output=True)
    return Release(tmp_path, url)


@pytest.fixture
def an_hour_later(release, monkeypatch):
    """List ids and live counts expire, so the clock goes back to when these were fresh."""
    real = time.time_ns
    shift = int((release.recorded["time"] + 3600) * 1e9) - real()
    monkeypatch.setattr(time, "time_ns", lambda: real() + shift)


def only(fields, answer):
    """The part of an answer that the release also gave. Newer answers may have more fields."""
    if isinstance(fields, dict):
        return {name: only(fields[name], answer[name]) for name in fields}
    if isinstance(fields, list):
        return [only(*pair) for pair in zip(fields, answer, strict=True)]
    return answer


def test_its_events_are_unchanged_and_its_file_adds_nothing_again(release):
    assert "Added 0 events" in release.run("import", "events", release.folder / "imported.csv")
    before, events = release.events("exported.csv"), release.events()
    assert only(before, events) == before
    assert release.recorded["erased_user"] not in {event["user_id"] for event in events}


def test_its_model_serves_the_same_lists_until_a_retrain(release):
    with release.client() as client:
        for served in release.recorded["lists"]:
            (method, url, body), expected = served["request"], served["answer"]
            answer = ok(client.request(method, url, json=body))
            if body and body.get("user_id") and body.get("history"):
                # The one list that is meant to differ: there the basket hardly counted.
                assert answer["source"] == "personal" and ids(answer) != ids(expected)
                continue
            assert (ids(answer), answer["source"]) == (ids(expected), expected["source"]), url
            scores = [[item["score"] for item in each["items"]] for each in (answer, expected)]
            assert scores[0] == pytest.approx(scores[1], abs=1e-4), url
        assert list_for(client, release.recorded["erased_user"])["source"] == "popular"

        release.run("train")
        ok(client.post("/models/2/promote"))
        answer = list_for(client, "user-0")
        assert (answer["model_version"], answer["source"]) == (2, "personal")
        assert list_for(client, release.recorded["erased_user"])["source"] == "popular"
        ok(client.post("/models/1/promote"))
        first = release.recorded["lists"][0]
        assert ids(ok(client.get(first["request"][1]))) == ids(first["answer"])


def test_its_report_items_and_weights_are_kept(release):
    report = release.recorded["model"]["report"]
    with release.client() as client:
        stored = ok(client.get("/models/1"))["report"]
        for part in ("data", "gamma", "validation", "curves"):
            assert only(report[part], stored[part]) == report[part]
        for item in release.recorded["items"]:
            answer = ok(client.get(f"/items/{item['item_id']}"))
            for field in ("title", "categories", "value", "available", "popularity", "offset"):
                assert answer[field] == pytest.approx(item[field])
        assert {"name": "summer", "built_in": False, "items": 4} in ok(client.get("/weights"))
    assert "blend" in release.run("models", "show")


def test_its_counts_are_kept_and_its_list_id_still_wins(release, an_hour_later):
    served, counted = release.recorded["unclicked_list"], release.recorded["bias"]
    with release.client() as client:
        bias = ok(client.get("/metrics/bias"))
        for figure in ("lists", "impressions", "interactions", "labels"):
            assert only(counted[figure], bias[figure]) == counted[figure]
        post_event(client, served["user_id"], ids(served)[0], list_id=served["list_id"])
        assert ok(client.get("/metrics/bias?tag=mail"))["interactions"] == 1
