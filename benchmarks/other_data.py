"""The default model on the smaller public sets: against implicit's ALS, and for new users."""

from dataclasses import replace

import numpy as np

from benchmarks import peers
from benchmarks.data import chosen, events_of, interactions_of, print_row, split_of
from fairtail.data.events import NO_TIME, Events
from fairtail.metrics.accuracy import Outcome
from fairtail.metrics.bias import deviation_of_interactions
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Holdout, Split, shuffled_places, split_by_user
from fairtail.splits.protocols import SplitSpec, split_events
from fairtail.training.run import fit_split
from fairtail.training.sketch import ranker_of, sketch_ranker
from fairtail.training.task import Fit, Task

SETS = "ml-latest-small", "amazon-music", "steam", "online-retail"
SEEDS = range(3)
QUERY = Query(k=20)


def against_implicit() -> None:
    """Under `ipl`, as means of three seeds. implicit is tuned on each validation part."""
    print_row("Data", "NDCG", "Peer", "Recall", "Peer", "DI", "Peer")
    for name in SETS:
        means = np.mean([_both(split_of(name, "ipl", seed), seed) for seed in SEEDS], axis=0)
        print_row(name, *(f"{figure:.2f}" for figure in means.T.flat))


def very_sparse() -> None:
    """5-core reviews with no times or texts. A fifth of each item's users are the test."""
    for name in "amazon-beauty", "amazon-music":
        (events,), rng = events_of(name), np.random.default_rng(0)
        events = replace(events, time=np.full(len(events), NO_TIME), rating=events.quantity)
        test = shuffled_places(events.item, rng) < np.bincount(events.item)[events.item] // 5
        files: list[Events] = [events.select(~test), events.select(test)]
        figures = np.array(_both(split_events("given", SplitSpec(files, TrainSettings())), 0))
        print_row(name, *(f"{figure:.2f}" for figure in figures.T.flat))


def _both(split: Split, seed: int) -> list[tuple[float, float, float | None]]:
    settings = TrainSettings(seed=seed)
    model, _ = fit_split(split, settings, curves=False)
    tuned = peers.tune_implicit(Task(split, settings, model.gamma))
    final = Task(Split("random", split.refit_on or split.train, None), settings, model.gamma)
    peer = Fit(peers.embeddings_of(peers.fit_implicit(final.train.likes, tuned, seed)), {})
    figures = []
    for ranker in ranker_of(model, final), sketch_ranker(peer, final):
        found = split.tested.judge(ranker)
        di = deviation_of_interactions(found.hits, found.likes_per_item, model.gamma)
        figures.append((100 * found.ndcg(), 100 * found.recall(), di))
    return figures


def new_users() -> None:
    """A tenth of the users are left out of training. Five of their likes must find the rest."""
    print_row("Data", "Users", "NDCG@20 from five likes", "Of the popular list")
    for name in ("ml-1m", *SETS):
        data, rng = interactions_of(name), np.random.default_rng(0)
        is_new = rng.random(data.shape[0]) < 0.1
        train, held = split_by_user(data.select(~is_new[data.user]), 0.125, rng)
        split = Split("random", train, Holdout.of_users(train, held, QUERY.k))
        ranker = Ranker(ItemIndex(fit_split(split, TrainSettings(), curves=False).model))
        users = np.flatnonzero(is_new & (np.diff(data.likes.indptr) > 5))
        given = np.array([rng.choice(data.likes[[u]].indices, 5, replace=False) for u in users])
        truth = data.likes[users]
        truth[np.arange(len(users))[:, None], given] = 0
        truth.eliminate_zeros()
        sessions = [Person().with_session(rows.astype(np.int32), 0) for rows in given]
        strangers = [Person(person.history.copy()) for person in sessions]
        for person in strangers:
            person.history["strength"] = 0
        lists = (ranker.rank_many(people, QUERY) for people in (sessions, strangers))
        ndcgs = (Outcome(rows, truth, QUERY.k).ndcg() for rows, _ in lists)
        print_row(name, len(users), *(f"{100 * ndcg:.1f}" for ndcg in ndcgs))


if __name__ == "__main__":
    parts = {"implicit": against_implicit, "sparse": very_sparse, "new-users": new_users}
    for part in chosen(list(parts)):
        parts[part]()
