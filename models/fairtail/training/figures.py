"""The figures and trade-off curves that are stored with a model."""

from dataclasses import replace
from itertools import batched

import numpy as np

from fairtail.metrics.figures import offline_figures
from fairtail.model import Model
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.ranker import Ranker
from fairtail.ranking.weights import BUILT_IN
from fairtail.report import CurvePoint, Figures
from fairtail.splits.holdout import Holdout
from fairtail.training.methods import baselines
from fairtail.training.sketch import ranker_of, sketch_ranker
from fairtail.training.task import Task

CURVE_ALPHAS = (0.1, 0.25, 0.5, 0.75, 1.0)
CURVE_K = 10


def measure_figures(model: Model, task: Task, holdout: Holdout) -> Figures:
    methods = {"popular": baselines.fit_popular}
    if task.timed:
        methods |= (
            {"own": baselines.fit_own} if holdout.include_seen else {"recent": baselines.fit_recent}
        )
    simple = replace(task, catalogue={})
    ndcgs = {
        name: holdout.judge(sketch_ranker(method(simple), simple)).ndcg()
        for name, method in methods.items()
    }
    baseline, ranker = max(ndcgs, key=ndcgs.__getitem__), ranker_of(model, task)
    return Figures.model_validate(
        offline_figures(holdout.judge(ranker), ranker.index.facts)
        | {"split": task.split.kind, "k": holdout.k, "likes": holdout.truth.nnz}
        | {"users": len(holdout), "strangers": holdout.strangers}
        | {"popular_ndcg": ndcgs["popular"], "baseline": baseline, "baseline_ndcg": ndcgs[baseline]}
    )


def measure_curves(model: Model, task: Task, holdout: Holdout) -> dict[str, list[CurvePoint]]:
    """A curve for each built-in weight vector; for `value`, only if some item has one.

    Unavailable items are left out here, or fees and postage would lead the curve for `value`.
    """
    index = ItemIndex(model, task.catalogue)
    names = [name for name in BUILT_IN if name != "value" or not np.isnan(index.values).all()]
    settings = [(0.0, names[0]), *((alpha, name) for name in names for alpha in CURVE_ALPHAS)]
    outcomes = holdout.judge_each(Ranker(index, task.trends), CURVE_K, settings)
    base, *points = (
        CurvePoint.model_validate(offline_figures(outcome, index.facts) | {"alpha": alpha})
        for outcome, (alpha, _) in zip(outcomes, settings, strict=True)
    )
    curves = batched(points, len(CURVE_ALPHAS), strict=True)
    return {name: [base, *curve] for name, curve in zip(names, curves, strict=True)}
