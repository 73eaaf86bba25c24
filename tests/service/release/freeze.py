"""Makes a small home with a released fairtail, and records what that release served from it.

The archives beside this file were made with 0.1.0 on the import path:

    python tests/service/release/freeze.py 0.1.0-sqlite.zip
    python tests/service/release/freeze.py 0.1.0-postgresql.zip postgresql://.../an_empty_database

Never make an archive again with newer code. Add one for each release.
"""

import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np

FAIRTAIL = [sys.executable, "-m", "fairtail_service"]
START, DAY = 1_700_000_000, 86_400
CATEGORIES = ["Tea", "Coffee", "Cups", "Pots", "Cake"]
ITEMS, USERS = 150, 400
# These have one plain, positive event for each of their items, whose meaning no release changes.
PLAIN_USERS = [f"user-{number}" for number in range(5)]
ERASED = "user-399"


def make_files():
    rng = np.random.default_rng(0)
    with Path("items.csv").open("w") as file:
        rows = csv.writer(file)
        rows.writerow(["item_id", "title", "categories", "value"])
        for item in range(ITEMS):
            category = CATEGORIES[item % 5]
            rows.writerow([f"item-{item}", f"{category} no. {item}", category, 2.5 + item % 17])
    with Path("imported.csv").open("w") as file:
        rows = csv.writer(file)
        rows.writerow(["user_id", "item_id", "timestamp", "type", "rating", "quantity"])
        for user in range(USERS):
            appeal = np.where(np.arange(ITEMS) % 5 == user % 5, 8, 1) / np.arange(4, ITEMS + 4)
            for item in rng.choice(ITEMS, 14, replace=False, p=appeal / appeal.sum()):
                pair, when = (f"user-{user}", f"item-{item}"), START + int(rng.integers(60 * DAY))
                if pair[0] in PLAIN_USERS:
                    rows.writerow([*pair, when, "view", "", ""])
                else:
                    for later, *fields in story(rng):
                        rows.writerow([*pair, when + later, *fields])


def story(rng):
    """One user's events on one item: seconds after the first, type, rating and quantity."""
    stories = [
        [(0, "view", "", "")],
        [(0, "view", "", ""), (60, "cart", "", ""), (120, "purchase", "", 2)],
        [(0, "purchase", "", 1), (DAY, "refund", "", 1)],
        [(0, "rating", int(rng.integers(1, 6)), "")],
        [(0, "impression", "", "")],
    ]
    return stories[rng.choice(5, p=[0.6, 0.2, 0.03, 0.14, 0.03])]


def fairtail(*arguments):
    return subprocess.run([*FAIRTAIL, *arguments], check=True, stdout=subprocess.PIPE).stdout


@contextmanager
def serving():
    command = [*FAIRTAIL, "serve", "--port", "0", "--no-worker"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = re.search(r"http\S+", server.stdout.readline())[0]
        hooks = {"response": [httpx.Response.raise_for_status]}
        try:
            with httpx.Client(base_url=url, timeout=120, event_hooks=hooks) as http:
                yield http
        finally:
            server.terminate()


def use(http):
    """What a shop does between two retrains. Gives a list that has had no click yet."""
    late = START + 60 * DAY
    posted = [
        ("newcomer", "item-7", {"type": "view"}),
        ("newcomer", "item-12", {"type": "view"}),
        ("user-20", "item-3", {"type": "purchase", "quantity": 3, "event_id": "order-1"}),
        ("user-21", "item-4", {"rating": 2}),
        ("user-22", "item-5", {"type": "dislike"}),
    ]
    for order, (user, item, fields) in enumerate(posted):
        event = {"user_id": user, "item_id": item, "timestamp": late + order}
        http.post("/events", json=event | fields)
    http.put("/items", json=[{"item_id": "item-0", "available": False}])
    http.put("/weights/summer", json={"item-40": 5, "item-77": 2.5, "item-1": -1, "unknown": 1})
    http.delete(f"/users/{ERASED}")
    for user in range(30, 40):
        served = http.get(f"/recommend/user-{user}?alpha=0.25&tag=home").json()
        click = {"user_id": served["user_id"], "item_id": served["items"][0]["item_id"]}
        http.post("/events", json=click | {"list_id": served["list_id"], "timestamp": late + user})
    return http.get("/recommend/user-50?tag=mail").json()


def lists(http):
    requests = [
        ("GET", f"/recommend/{user}?preview=true&alpha={alpha}&weights={weights}", None)
        for user in [*PLAIN_USERS, "newcomer", "stranger"]
        for alpha in (0, 0.4)
        for weights in ("popularity", "coverage", "value", "summer")
    ]
    requests += [
        ("GET", "/recommend/user-1?preview=true&category=cups&scale=raw&alpha=0.2", None),
        ("GET", "/similar/item-11?preview=true", None),
        ("POST", "/recommend", {"history": ["item-6", "item-21"], "preview": True}),
        ("POST", "/recommend", {"user_id": "user-2", "history": ["item-9"], "preview": True}),
    ]
    return [
        {"request": [method, url, body], "answer": http.request(method, url, json=body).json()}
        for method, url, body in requests
    ]


def freeze(database_url):
    make_files()
    fairtail("import", "items", "items.csv")
    fairtail("import", "events", "imported.csv")
    fairtail("train")
    with serving() as http:
        unclicked = use(http)
        items = [http.get(f"/items/item-{item}").json() for item in range(ITEMS)]
        assert any(item["offset"] for item in items)
        time.sleep(11)  # For a roll-up of the counts.
        recorded = {
            "time": time.time(),
            "lists": lists(http),
            "unclicked_list": unclicked,
            "erased_user": ERASED,
            "items": items[:10],
            "model": http.get("/models/1").json(),
            "bias": http.get("/metrics/bias").json(),
        }
    Path("recorded.json").write_text(json.dumps(recorded, indent=1))
    fairtail("export", "events", "exported.csv")
    shutil.rmtree("home/cache")
    if database_url:
        subprocess.run(["pg_dump", "--no-owner", "--file", "dump.sql", database_url], check=True)
    else:
        with closing(sqlite3.connect("home/fairtail.db")) as database:
            database.execute("VACUUM")


def main(archive, database_url=""):
    archive = Path(archive).resolve()
    os.environ |= {"FAIRTAIL_HOME": "home", "FAIRTAIL_DATABASE_URL": database_url}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        freeze(database_url)
        shutil.make_archive(str(archive.with_suffix("")), "zip")


if __name__ == "__main__":
    main(*sys.argv[1:])
