"""Every offline figure for one set of lists."""

from fairtail.data.segments import HEAD
from fairtail.metrics import bias
from fairtail.metrics.accuracy import Outcome
from fairtail.ranking.ranker import Ranker

Measures = dict[str, float | None]


def measure(outcome: Outcome, ranker: Ranker) -> Measures:
    """In the names that end in `_head` and `_tail`, the tail is everything but the head."""
    model, shown, hits = ranker.model, outcome.impressions, outcome.hits
    rates = hits, outcome.likes_per_item, model.gamma
    measures: Measures = {
        "precision": outcome.precision(),
        "recall": outcome.recall(),
        "ndcg": outcome.ndcg(),
        "recall_snips": outcome.snips_recall(model.popularity, model.gamma),
        "di": bias.deviation_of_interactions(*rates),
        "di_floor": bias.deviation_floor(*rates),
        "mi": bias.mutual_information(*rates),
        "mi_paper": bias.paper_mutual_information(*rates),
        "rp": bias.recommendation_popularity(shown, model.popularity),
        "apl": bias.tail_share(shown, model.segments),
        "lcc": bias.tail_coverage(shown, model.segments),
        "gini": bias.gini(shown),
        "coverage": bias.coverage(shown),
    }
    for name, group in ("head", model.segments == HEAD), ("tail", model.segments != HEAD):
        measures[f"recall_{name}"] = outcome.recall_of(group)
        measures[f"due_exposure_{name}"] = bias.share_given_due(shown, model.popularity, group)
        measures[f"due_interactions_{name}"] = bias.share_given_due(hits, model.popularity, group)
    measures["hit_value"] = bias.mean_value(hits, ranker.shelf.values)
    return measures
