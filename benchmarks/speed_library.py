"""Fitting and batch ranking against implicit, Cornac and RecTools, on all cores."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.data import PAPER_GAMMA, catalogue_of, interactions_of, print_row, split_of
from benchmarks.exact import exact_list
from benchmarks.processes import scratch_home, trained_home
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.ranker import Query, Ranker
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Split
from fairtail.training.methods import blend, bpr
from fairtail.training.run import fit_split
from fairtail.training.sketch import sketch_ranker
from fairtail.training.task import Fit, Task
from fairtail_service.settings import Settings
from fairtail_service.state.follower import State
from fairtail_service.state.live import Live
from fairtail_service.storage.database import Database

_FIT_HEADINGS = "Data", "Seconds", "Peer", "Ratio", "Recall@20", "Peer"


def fit_against_implicit() -> None:
    """`preset=fast`, with the fitting of its gains on validation."""
    print_row(*_FIT_HEADINGS)
    for name, gamma in PAPER_GAMMA.items():
        split = split_of(name)
        task = Task(split, TrainSettings(preset="fast"), gamma)
        seconds, als = _warm(partial(peers.fit_implicit, split.train.likes, peers.BEST_ALS[name]))
        peer = seconds, Fit(peers.embeddings_of(als), {})
        with threadpool_limits(1, "blas"):  # As a training run does.
            _print_fits(name, split, _warm(partial(blend.fit, task)), peer)


def fit_against_cornac() -> None:
    print_row(*_FIT_HEADINGS)
    split, settings = split_of("ml-1m"), TrainSettings(model="mf", debias="ipl", preset="fast")
    ours = _warm(
        partial(bpr.fit, Task(replace(split, validation=None), settings, PAPER_GAMMA["ml-1m"]))
    )
    peer = _timed(lambda: Fit(peers.fit_cornac(split.train.likes), {}))
    _print_fits("ml-1m", split, ours, peer)


def fit_against_sasrec() -> None:
    """On Amazon Beauty under `last-out`. SASRec gets 30 times as long as `preset=fast` takes."""
    if not (python := os.getenv("RECTOOLS_PYTHON")):
        print_row("Left out: set RECTOOLS_PYTHON to a Python that has rectools[torch].")
        return
    split, catalogue = split_of("amazon-beauty", "last-out"), catalogue_of("amazon-beauty")
    settings = TrainSettings(preset="fast")
    seconds, trained = _warm(partial(fit_split, split, settings, None, catalogue, curves=False))
    ndcg = split.tested.judge(Ranker(ItemIndex(trained.model, catalogue))).ndcg()
    print_row("Method", "Seconds", "NDCG@10")
    print_row("preset=fast", f"{seconds:.1f}", f"{100 * ndcg:.1f}")
    known = split.train.joined(split.parts["validation"])
    with scratch_home() as folder:
        for name, part in ("train", split.train), ("known", known), ("test", split.parts["test"]):
            times = pa.array(np.array(part.pairs["liked_at"]), pa.timestamp("ms"))
            columns = {"user_id": part.user, "item_id": part.item, "weight": np.ones(len(times))}
            csv.write_csv(pa.table(columns | {"datetime": times}), folder / f"{name}.csv")
        script = Path(__file__).with_name("sasrec_peer.py")
        subprocess.run([python, "-u", script, folder, str(30 * seconds)], check=True)


def batch_against_implicit() -> None:
    """Lists of 20 for every user, at alpha = 0.25."""
    print_row("Data", "Seconds", "Peer", "Ratio")
    for name in PAPER_GAMMA:
        ours, _ = _warm(partial(_everyones_lists, _live(name)))
        likes = interactions_of(name).likes
        als = peers.fit_implicit(likes, peers.BEST_ALS[name]._replace(iterations=1))
        recommend = partial(als.recommend, np.arange(likes.shape[0]), peers.as_matrix(likes), N=20)
        peer = min(_with_blas_threads(threads, recommend) for threads in (1, None))
        print_row(name, f"{ours:.2f}", f"{peer:.2f}", f"{peer / ours:.1f}×")


def agreement_with_exact() -> None:
    """Top-20 slots that hold the same item as a full float32 ranking, at random options."""
    for name, users in ("ml-1m", 3000), ("gowalla", 3000), ("tafeng", 1000), ("1m-items", 200):
        live, rng, same = _live(name), np.random.default_rng(0), []
        ranker, items = live.ranker, np.array(live.ranker.index.item_ids)
        for user in rng.choice(live.memory.user_ids(), users):
            person = live.person(live.memory.key_of(user))
            query = Query(
                k=20,
                alpha=rng.choice([0, 0.25, 0.5, 0.75, 1]),
                weights=rng.choice(["popularity", "coverage"]),
                exclude=rng.choice(items, 100).tolist(),
                candidates=rng.choice(items, 2000).tolist() if rng.random() < 0.2 else None,
            )
            ranking = ranker.rank(person, query)
            if ranking.source == "personal":
                same += list(ranking.rows == exact_list(ranker, person, query)[0])
        print_row(name, f"{np.mean(same):.3%} of {len(same):,} slots")


def _live(name: str) -> Live:
    settings = Settings.model_construct(home=trained_home(name))
    with closing(Database.open(settings)) as database:
        return State(database, settings).live


def _everyones_lists(live: Live) -> None:
    people = map(live.person, map(live.memory.key_of, live.memory.user_ids()))
    live.ranker.rank_many(list(people), Query(20, 0.25))


def _with_blas_threads(threads: int | None, work: Callable[[], Any]) -> float:
    with threadpool_limits(threads, "blas"):
        return _warm(work)[0]


def _print_fits(name: str, split: Split, ours: tuple[float, Fit], peer: tuple[float, Fit]) -> None:
    task = Task(split, TrainSettings(), PAPER_GAMMA[name])
    recalls = (split.tested.judge(sketch_ranker(fit, task)).recall() for _, fit in (ours, peer))
    times = f"{ours[0]:.2f}", f"{peer[0]:.2f}", f"{peer[0] / ours[0]:.1f}×"
    print_row(name, *times, *(f"{100 * recall:.2f}" for recall in recalls))


def _timed[R](work: Callable[[], R]) -> tuple[float, R]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _warm[R](work: Callable[[], R]) -> tuple[float, R]:
    """The median of three runs, so that a first one which loads code does not count."""
    runs = [_timed(work) for _ in range(3)]
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]
