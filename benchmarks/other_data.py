"""The default model on the smaller public sets: against implicit's ALS, and for new users."""

import numpy as np

from benchmarks import peers
from benchmarks.data import chosen, interactions_of, print_row, split_of
from fairtail.data.likes import NO_HISTORY, History
from fairtail.metrics.accuracy import Outcome
from fairtail.metrics.bias import deviation_of_interactions
from fairtail.ranking.ranker import Query, Ranker
from fairtail.settings import TrainSettings
from fairtail.training.holdout import judge, split_by_user
from fairtail.training.run import tune
from fairtail.training.sketch import sketch_ranker
from fairtail.training.task import Fit

SETS = "ml-latest-small", "amazon-music", "steam", "online-retail"
UNDATED = "steam"
SEEDS = range(3)
QUERY = Query(k=20)


def against_implicit() -> None:
    """Means of three seeds. implicit is tuned on each validation part."""
    print_row("Data", "Protocol", "NDCG", "Peer", "Recall", "Peer", "DI", "Peer")
    for name in SETS:
        for protocol in ("ipl",) if name == UNDATED else ("ipl", "temporal"):
            means = np.mean([_both(name, protocol, seed) for seed in SEEDS], axis=0)
            print_row(name, protocol, *(f"{figure:.2f}" for figure in means.T.flat))


def _both(name: str, protocol: str, seed: int) -> list[tuple[float, float, float | None]]:
    split = split_of(name, protocol, seed)
    model, _ = tune(split.train, split.tuning, TrainSettings(seed=seed), curves=False)
    tuned = peers.tune_implicit(split.train, split.tuning)
    peer = Fit(peers.embeddings_of(peers.fit_implicit(split.train.likes, tuned, seed)), {})
    figures = []
    for ranker in Ranker(model), sketch_ranker(peer, split.train):
        found = judge(ranker, split.known, split.test, QUERY)
        di = deviation_of_interactions(found.hits, found.likes_per_item, model.gamma)
        figures.append((100 * found.ndcg(), 100 * found.recall(), di))
    return figures


def new_users() -> None:
    """A tenth of the users are left out of training. Five of their likes must find the rest."""
    print_row("Data", "Users", "NDCG@20 from five likes", "Of the popular list")
    for name in ("ml-1m", *SETS):
        data, rng = interactions_of(name), np.random.default_rng(0)
        is_new = rng.random(data.shape[0]) < 0.1
        parts = split_by_user(data.select(~is_new[data.user]), 0.125, rng)
        ranker = Ranker(tune(*parts, TrainSettings(), curves=False).model)
        users = np.flatnonzero(is_new & (np.diff(data.likes.indptr) > 5))
        given = np.array([rng.choice(data.history(u).liked, 5, replace=False) for u in users])
        truth = data.likes[users]
        truth[np.arange(len(users))[:, None], given] = 0
        truth.eliminate_zeros()
        sessions = [History.of_items(rows) for rows in given]
        strangers = [NO_HISTORY._replace(seen=rows) for rows in given]
        lists = (ranker.rank_users([None] * len(users), h, QUERY) for h in (sessions, strangers))
        ndcgs = (Outcome(rows, truth, QUERY.k).ndcg() for rows, _ in lists)
        print_row(name, len(users), *(f"{100 * ndcg:.1f}" for ndcg in ndcgs))


if __name__ == "__main__":
    parts = {"implicit": against_implicit, "new-users": new_users}
    for part in chosen(list(parts)):
        parts[part]()
