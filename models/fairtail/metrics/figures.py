"""From counts to figures: the one assembly behind reports, evaluations and the live metrics."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Doubles
from fairtail.data.segments import HEAD, Segments
from fairtail.metrics import bias
from fairtail.metrics.accuracy import Outcome

Measures = dict[str, float | None]


class ItemFacts(NamedTuple):
    """What counts are measured against."""

    popularity: Counts
    segments: Segments
    values: Doubles  # NaN for none.
    gamma: float


def bias_figures(impressions: Counts, hits: Counts, demand: Counts, items: ItemFacts) -> Measures:
    """Each item is due hits by its `demand`: its held-out likes or, live, its recent ones."""
    rates = hits, demand, items.gamma
    return {
        "di": bias.deviation_of_interactions(*rates),
        "di_floor": bias.deviation_floor(*rates),
        "mi": bias.mutual_information(*rates),
        "rp": bias.recommendation_popularity(impressions, items.popularity),
        "apl": bias.tail_share(impressions, items.segments),
        "lcc": bias.tail_coverage(impressions, items.segments),
        "gini": bias.gini(impressions),
        "coverage": bias.coverage(impressions),
        "mean_value": bias.mean_value(impressions, items.values),
        "hit_value": bias.mean_value(hits, items.values),
    }


def offline_figures(outcome: Outcome, items: ItemFacts) -> Measures:
    """In the names that end in `_head` and `_tail`, the tail is everything but the head."""
    shown, hits, likes = outcome.impressions, outcome.hits, outcome.likes_per_item
    by_user = outcome.ndcg_by_user()
    measures: Measures = {
        "precision": outcome.precision(),
        "recall": outcome.recall(),
        "ndcg": float(by_user.mean()),
        "ndcg_error": float(by_user.std() / np.sqrt(len(by_user))),
        "hit_rate": float(outcome.hit.any(axis=1).mean()),
        "recall_snips": outcome.snips_recall(items.popularity, items.gamma),
        "mi_paper": bias.paper_mutual_information(hits, likes, items.gamma),
        **bias_figures(shown, hits, likes, items),
    }
    for name, group in ("head", items.segments == HEAD), ("tail", items.segments != HEAD):
        measures[f"hits_{name}"] = int(hits[group].sum())
        measures[f"recall_{name}"] = outcome.recall_of(group)
        measures[f"due_exposure_{name}"] = bias.share_given_due(shown, items.popularity, group)
        measures[f"due_interactions_{name}"] = bias.share_given_due(hits, items.popularity, group)
    return measures
