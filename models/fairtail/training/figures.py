"""The figures and trade-off curves that are stored with a model."""

import numpy as np

from fairtail.data.interactions import Interactions
from fairtail.data.likes import NO_HISTORY
from fairtail.metrics import bias
from fairtail.metrics.accuracy import Outcome
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.weights import BUILT_IN
from fairtail.report import CurvePoint, Figures
from fairtail.training.holdout import VALIDATION_K, judge, users_with_likes

CURVE_ALPHAS = (0.1, 0.25, 0.5, 0.75, 1.0)
CURVE_K = 10
_MOST_USERS = 50_000


def measure_figures(ranker: Ranker, train: Interactions, validation: Interactions) -> Figures:
    model, query = ranker.model, Query(k=VALIDATION_K)
    outcome = judge(ranker, train, validation, query, _MOST_USERS)
    users = users_with_likes(validation, _MOST_USERS)
    strangers = [NO_HISTORY._replace(seen=train.history(user).seen) for user in users]
    popular = ranker.rank_users([None] * len(users), strangers, query)
    shown, rates = outcome.impressions, (outcome.hits, outcome.likes_per_item, model.gamma)
    return Figures(
        k=query.k,
        users=len(users),
        likes=outcome.truth.nnz,
        precision=outcome.precision(),
        recall=outcome.recall(),
        ndcg=outcome.ndcg(),
        ndcg_error=outcome.ndcg_by_user().std() / np.sqrt(len(users)),
        popular_ndcg=Outcome(popular.rows, outcome.truth, query.k).ndcg(),
        di=bias.deviation_of_interactions(*rates),
        di_floor=bias.deviation_floor(*rates),
        apl=bias.tail_share(shown, model.segments),
        lcc=bias.tail_coverage(shown, model.segments),
        rp=bias.recommendation_popularity(shown, model.popularity),
        gini=bias.gini(shown),
        coverage=bias.coverage(shown),
    )


def measure_curves(
    ranker: Ranker, train: Interactions, validation: Interactions, most_users: int
) -> dict[str, list[CurvePoint]]:
    """A curve for each built-in weight vector; for `value`, only if some item has one."""
    model = ranker.model
    values = ranker.shelf.values

    def point(alpha: float, weights: str) -> CurvePoint:
        outcome = judge(ranker, train, validation, Query(CURVE_K, alpha, weights), most_users)
        shown = outcome.impressions
        return CurvePoint(
            alpha=alpha,
            precision=outcome.precision(),
            recall=outcome.recall(),
            ndcg=outcome.ndcg(),
            apl=bias.tail_share(shown, model.segments),
            lcc=bias.tail_coverage(shown, model.segments),
            di=bias.deviation_of_interactions(outcome.hits, outcome.likes_per_item, model.gamma),
            mean_value=bias.mean_value(shown, values),
        )

    base = point(0.0, BUILT_IN[0])
    names = [name for name in BUILT_IN if name != "value" or not np.isnan(values).all()]
    return {name: [base, *(point(alpha, name) for alpha in CURVE_ALPHAS)] for name in names}
