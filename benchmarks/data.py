"""The public data sets, and generated ones of any size."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fairtail.data.catalogue import Catalogue
from fairtail.data.events import Events
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule
from fairtail.files import read_catalogue, read_events
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Split
from fairtail.splits.protocols import SplitSpec, pool, split_events

RESULTS = Path(__file__).parent / "results"
_TIMED = "tafeng", "movietweetings", "amazon-beauty", "yoochoose"
FILES = {
    "ml-1m": ["ml-1m/ratings.csv.gz"],
    "gowalla": ["gowalla/train.csv.gz", "gowalla/test.csv.gz"],
    "epinions": ["epinions/ratings.csv.gz"],
    "ml-latest-small": ["ml-latest-small/ratings.csv"],
    "amazon-music": ["amazon-music/ratings.csv.gz"],
    "steam": ["steam/steam-200k.csv.gz"],
    "online-retail": ["online-retail/online_retail.csv.gz"],
    **{name: [f"{name}/events.csv.gz"] for name in _TIMED},
}
ITEM_FILES = {
    "online-retail": "online-retail/online_retail.csv.gz",
    "ml-latest-small": "ml-latest-small/movies.csv",
    **{name: f"{name}/items.csv.gz" for name in _TIMED[:3]},
}
# Users, items and events.
GENERATED = {
    "1m-events": (25_000, 15_000, 1_000_000),
    "2m-events": (50_000, 20_000, 2_000_000),
    "20m-events": (500_000, 100_000, 20_000_000),
    "1m-items": (100_000, 1_000_000, 4_000_000),
}
PAPER_GAMMA = {"ml-1m": 1.826, "gowalla": 1.285}
_STEAM_COLUMNS = {"user": "1", "item": "2", "type": "3", "quantity": "4"}
_TASTES = 200


def files_of(name: str) -> list[Path]:
    if name in GENERATED:
        path = RESULTS / f"{name}.csv"
        if not path.exists():
            RESULTS.mkdir(exist_ok=True)
            csv.write_csv(_generate(*GENERATED[name]), draft := path.with_suffix(".draft"))
            draft.rename(path)
        return [path]
    return [_folder() / file for file in FILES[name]]


def item_files_of(name: str) -> list[Path]:
    return [_folder() / ITEM_FILES[name]] if name in ITEM_FILES else []


def catalogue_of(name: str) -> Catalogue:
    return {i: item for path in item_files_of(name) for i, item in read_catalogue(path).items()}


def _folder() -> Path:
    if not (folder := os.getenv("FAIRTAIL_TEST_DATA")):
        sys.exit("Set FAIRTAIL_TEST_DATA to the folder of data sets: see docs/performance.md.")
    return Path(folder).resolve()


@cache
def events_of(name: str) -> list[Events]:
    columns = _STEAM_COLUMNS if name == "steam" else {}
    return [read_events(path, **columns) for path in files_of(name)]


def split_of(name: str, protocol: str = "ipl", seed: int = 0) -> Split:
    return split_events(protocol, SplitSpec(events_of(name), TrainSettings(seed=seed)))


def interactions_of(name: str) -> Interactions:
    events = pool(events_of(name))
    return Interactions.from_events(events, LikeRule.for_events(events, TrainSettings()))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def chosen(names: Sequence[str]) -> list[str]:
    """The parts named on the command line, or all."""
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"There is no part {min(unknown)!r}. Choose from: {', '.join(names)}.")
    return sys.argv[1:] or list(names)


def _generate(users: int, items: int, events: int) -> pa.Table:
    """Each user has two tastes, and each taste its own long tail. Every item is liked once."""
    rng = np.random.default_rng(0)
    keenness = rng.lognormal(size=users)
    user = rng.choice(users, events, p=keenness / keenness.sum())
    tastes = (_TASTES * rng.random((users, 2)) ** 2).astype(np.int64)
    appeal = 1 / np.arange(2, items // _TASTES + 2) ** 0.8
    place = rng.choice(len(appeal), events, p=appeal / appeal.sum())
    place[:items] = np.arange(items) // _TASTES
    taste = tastes[user, rng.integers(2, size=events)]
    taste[:items] = np.arange(items) % _TASTES
    order = np.argsort(tastes[:, 0], kind="stable")
    first = np.searchsorted(tastes[order, 0], np.arange(_TASTES + 1))
    user[:items] = order[rng.integers(first[taste[:items]], first[taste[:items] + 1])]
    item = rng.permutation(items)[place * _TASTES + taste]
    times = 1_700_000_000 + np.sort(rng.integers(365 * 86_400, size=events))
    return pa.table({"user_id": user, "item_id": item, "timestamp": times})
