"""The default model on a shop's future, against what the shop would otherwise use.

`python -m benchmarks.future [PART...]`. The peers share nothing with our ranker but the requests.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.data import catalogue_of, chosen, events_of, print_row
from fairtail import Recommender, fit
from fairtail.arrays import Doubles, Rows
from fairtail.data.clock import DAY
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule
from fairtail.data.segments import HEAD
from fairtail.evaluation.compare import evaluate
from fairtail.metrics.accuracy import Outcome
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.ranker import Ranker
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Holdout, Request
from fairtail.splits.protocols import SplitSpec, split_events
from fairtail.splits.replay import K, Log, without_repeats
from fairtail.training.run import fit_split

# Whether repeats stay in, for each row of the table.
REPLAYS = {
    "online-retail": (False, True),
    "tafeng": (False, True),
    "movietweetings": (False,),
    "amazon-beauty": (False,),
    "yoochoose": (False,),
}
_HALF_LIVES = 1, 7, 30, 180  # Days.
_ALS_GRID = [peers.AlsSettings(64, l2, alpha) for l2 in (20, 100) for alpha in (5, 30)]
_TUNING_REQUESTS = 1500

Peer = Callable[[Request, Doubles], Doubles]
"""Every item's score, from a request and the items' recent sales."""


def replay(name: str) -> None:
    """NDCG@10 and tail hits, and what the offsets really cost, with its standard error."""
    (events,), catalogue, settings = events_of(name), catalogue_of(name), TrainSettings()
    split = split_events("replay", SplitSpec([events], settings, include_seen=True))
    assert split.validation and split.refit_on
    started = time.perf_counter()
    model, _ = fit_split(split, settings, None, catalogue, curves=False)
    seconds, log = time.perf_counter() - started, Log(events, model.rule)
    known = {i: catalogue[i]._replace(available=None) for i in model.item_ids if i in catalogue}
    ours = Ranker(ItemIndex(model, known))
    plain = Ranker(ItemIndex(replace(model, offsets=0 * model.offsets), known))
    for repeats in REPLAYS[name]:
        test = split.tested if repeats else without_repeats(split.tested)
        tuning = (split.repeats if repeats else split.validation).sample(_TUNING_REQUESTS)
        outcomes = {"ours": test.judge(ours)}
        outcomes |= _peer_outcomes(log, (split.train, tuning), (split.refit_on, test))
        cells = [
            f"{label} {100 * found.ndcg():.1f} ({found.hits[model.segments != HEAD].sum():,})"
            for label, found in outcomes.items()
        ]
        ndcg, *others = (found.ndcg() for found in outcomes.values())
        base = test.judge(plain).ndcg_by_user()
        costs = (base - outcomes["ours"].ndcg_by_user()) / base.mean()
        cost = f"cost {costs.mean():.1%} ±{costs.std() / np.sqrt(len(costs)):.1%}"
        lists = f"{len(test):,} lists, {test.strangers / len(test):.0%} strangers"
        mode, lead = "repeats" if repeats else "new", f"{ndcg / max(others):.2f}×"
        print_row(name, mode, lists, *cells, lead, cost, f"{seconds:.0f} s")


def _peer_outcomes(
    log: Log, tuning: tuple[Interactions, Holdout], test: tuple[Interactions, Holdout]
) -> dict[str, Outcome]:
    def recent(_: Request, sales: Doubles) -> Doubles:
        return sales

    def own(request: Request, sales: Doubles) -> Doubles:
        scores, history = sales / (2 * sales.max()), request.person.history
        scores[history["item"]] += history["count"] * (history["strength"] > 0)
        return scores

    days = max(_HALF_LIVES, key=lambda days: _judge(log, tuning[1], days, recent).ndcg())
    best = max(_ALS_GRID, key=lambda s: _judge(log, tuning[1], days, _als(tuning[0], s)).ndcg())
    found = {"ALS": _als(test[0], best), "recent": recent} | (
        {"own": own} if test[1].include_seen else {}
    )
    return {label: _judge(log, test[1], days, peer) for label, peer in found.items()}


def _als(train: Interactions, settings: peers.AlsSettings) -> Peer:
    """implicit's, with each user folded in afresh. Strangers get the recent bestsellers."""
    als = peers.fit_implicit((train.likes > 0).astype(np.float32), settings)
    als.num_threads = 1  # For one user, threads cost far more than they save.

    def scores(request: Request, sales: Doubles) -> Doubles:
        history = request.person.history
        liked = history["item"][(history["strength"] > 0) & (train.popularity[history["item"]] > 0)]
        if not len(liked):
            return sales
        likes = csr_matrix(
            (np.ones(len(liked), np.float32), liked, [0, len(liked)]), (1, len(sales))
        )
        return als.item_factors @ als.recalculate_user(0, likes)

    return scores


def _judge(log: Log, holdout: Holdout, days: int, peer: Peer) -> Outcome:
    lists = []
    for request, sales in zip(holdout.requests, _recent_sales(log, holdout, days), strict=True):
        scores, history = np.where(sales > 0, peer(request, sales), -np.inf), request.person.history
        scores[history["item"][history["seen"] & (not holdout.include_seen)]] = -np.inf
        top: Rows = np.argpartition(-scores, K)[:K]
        lists.append(top[np.argsort(-scores[top])])
    return Outcome(np.array(lists), holdout.truth, K)


def _recent_sales(log: Log, holdout: Holdout, days: int) -> Iterator[Doubles]:
    """Before each request: every liking event, decayed. An item with any stays above 0."""
    order = np.flatnonzero(log.likes)[np.argsort(log.time[log.likes], kind="stable")]
    items, times = log.events.item[order], log.time[order]
    sales, done, now = np.zeros(holdout.truth.shape[1]), 0, times[0]
    for request in holdout.requests:
        part = slice(done, done := np.searchsorted(times, request.time))
        sales = np.maximum(
            sales * 0.5 ** ((request.time - now) / (days * DAY)), 1e-30 * (sales > 0)
        )
        np.add.at(sales, items[part], 0.5 ** ((request.time - times[part]) / (days * DAY)) + 1e-30)
        now = request.time
        yield sales


def last_out() -> None:
    name = "amazon-beauty"
    options = {"catalogue": catalogue_of(name), "settings": {"accuracy_budget": 0}}
    (line,) = evaluate(events_of(name), "last-out", ["blend"], **options).summaries
    print_row(
        name, f"HR@10 {100 * line.mean['hit_rate']:.1f}", f"NDCG@10 {100 * line.mean['ndcg']:.1f}"
    )


def new_items() -> None:
    """A tenth of the items are left out of training, and only those are ranked."""
    for name in "amazon-beauty", "online-retail":
        (events,), rng = events_of(name), np.random.default_rng(0)
        new = rng.random(len(events.item_ids)) < 0.1
        shop: Recommender = fit(events.select(~new[events.item]), catalogue_of(name))
        data = Interactions.from_events(events, LikeRule())
        old, truth = data.select(~new[data.item]), data.select(new[data.item])
        users = np.flatnonzero(old.likes_per_user * truth.likes_per_user)
        candidates = np.array(events.item_ids)[new].tolist()
        table = shop.recommend([events.user_ids[user] for user in users], candidates=candidates)
        rows = {item_id: row for row, item_id in enumerate(events.item_ids)}
        lists = np.array([rows[item] for item in table["item_id"].to_pylist()]).reshape(-1, K)
        print_row(name, f"NDCG@10 {100 * Outcome(lists, truth.likes[users], K).ndcg():.1f}")


if __name__ == "__main__":
    parts = {name: partial(replay, name) for name in REPLAYS}
    parts |= {"last-out": last_out, "new-items": new_items}
    with threadpool_limits(1, "blas"):
        for part in chosen(list(parts)):
            parts[part]()
