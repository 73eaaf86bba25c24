"""A whole training run: hold out, tune, measure, then refit on everything."""

import pkgutil
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from fairtail.data.catalogue import Catalogue
from fairtail.data.event_types import DESCRIPTIONS
from fairtail.data.events import Events
from fairtail.data.interactions import Interactions
from fairtail.data.like_rule import LikeRule, rating_scale
from fairtail.data.segments import SEGMENT_NAMES
from fairtail.errors import TooLittleData
from fairtail.model import Model
from fairtail.report import DataSummary, Report
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Split
from fairtail.splits.protocols import training_split
from fairtail.training.figures import measure_curves, measure_figures
from fairtail.training.finish import build_model
from fairtail.training.gamma import choose_gamma
from fairtail.training.layout import by_direction
from fairtail.training.task import Method, Progress, Scalars, Task, no_progress

# By name, because some of these import torch, which takes seconds.
METHODS = {
    "blend": "fairtail.training.methods.blend:fit",
    "mf": "fairtail.training.methods.bpr:fit",
    "lightgcn": "fairtail.training.methods.bpr:fit",
    "rankals": "fairtail.training.methods.rankals:fit",
    "recent": "fairtail.training.methods.baselines:fit_recent",
    "own": "fairtail.training.methods.baselines:fit_own",
    "popular": "fairtail.training.methods.baselines:fit_popular",
    "random": "fairtail.training.methods.baselines:fit_random",
}
_FIGURE_REQUESTS = 50_000
_CURVE_REQUESTS = {"default": 6000, "fast": 1000}
_REPLAYED_CURVE_REQUESTS = 3000
_RETUNE_GROWTH = 1.5
_TYPES_LISTED = 20


class Trained(NamedTuple):
    model: Model
    report: Report


def train(
    events: Events,
    settings: TrainSettings,
    *,
    previous: Report | None = None,
    catalogue: Catalogue | None = None,
    progress: Progress = no_progress,
) -> Trained:
    """`previous` is the live model's report. Its gamma, rating scale and tuning are reused."""
    progress("reading likes", 0.0)
    known_top = previous.data.rating_top if previous else None
    rule = LikeRule.for_events(events, settings, known_top)
    read = {"events": len(events), "types": _types_read(events, rule)}
    read["rating_top"] = rating_scale(events.rating, known_top).top
    # With the rarely liked items together, a list can pass over them in whole blocks.
    split = training_split(*_only_liked_rows(events.by_popularity(), rule), settings.seed)
    model, report = fit_split(split, settings, previous, catalogue, progress)
    report = report.model_copy(update={"data": report.data.model_copy(update=read)})
    return Trained(by_direction(model), report)


def fit_split(
    split: Split,
    settings: TrainSettings,
    previous: Report | None = None,
    catalogue: Catalogue | None = None,
    progress: Progress = no_progress,
    *,
    curves: bool = True,
) -> Trained:
    """Tune and measure on the validation part, then refit if the split says so."""
    gamma = choose_gamma(split.train, settings, previous, progress)
    reused = previous if previous and _still_fits(previous, settings, split) else None
    known = {i: catalogue[i] for i in split.train.item_ids if i in catalogue} if catalogue else {}
    task = Task(split, settings, gamma.value, known, reused.tuned if reused else {}, None, progress)
    model, tuned = _fit(task)

    figures, points, sample, notes = None, {}, None, list(gamma.notes)
    if split.validation is None:
        notes.append("Too little data to hold any out: settings are fixed defaults, unmeasured.")
    else:
        progress("measuring", 0.0)
        figures = measure_figures(model, task, split.validation.sample(_FIGURE_REQUESTS))
        if curves:
            progress("measuring", 0.2)
            most = _CURVE_REQUESTS[settings.preset]
            sample = split.validation.sample(
                min(most, _REPLAYED_CURVE_REQUESTS) if task.timed else most
            )
            points = measure_curves(model, task, sample)

    if split.refit_on:
        task = replace(
            task, split=Split(split.kind, split.refit_on, None), tuned=tuned, scorer=model.scorer
        )
        del model
        model, _ = _fit(
            replace(task, progress=lambda stage, done: progress(f"refit: {stage}", done))
        )
    report = Report(
        settings=settings,
        data=_summarise(task.train, model),
        gamma=gamma.value,
        gamma_fixed=gamma.fixed,
        tuned=dict(tuned),
        tuned_on_likes=reused.tuned_on_likes if reused else split.train.likes.nnz,
        validation=figures,
        curves=points,
        curve_users=len(sample or ()),
        notes=notes,
    )
    return Trained(model, report)


def _fit(task: Task) -> tuple[Model, Scalars]:
    method: Method = pkgutil.resolve_name(METHODS[task.settings.model])
    # After each small product, BLAS's own threads would spin on the CPUs that ours need.
    with threadpool_limits(1, "blas"):
        fit = method(task)
        task.progress("finishing", 0.0)
        return build_model(fit, task), fit.tuned


def _still_fits(previous: Report, settings: TrainSettings, split: Split) -> bool:
    """Whether a search would be run under the same settings, on data of about the same size."""
    free = {"retune", "seed", "device", "accuracy_budget", "stale_after"}
    same = previous.settings.model_dump(exclude=free) == settings.model_dump(exclude=free)
    growth = split.train.likes.nnz / previous.tuned_on_likes
    close = 1 / _RETUNE_GROWTH < growth < _RETUNE_GROWTH
    alike = previous.validation is not None and previous.validation.split == split.kind
    return same and close and alike and not settings.retune


def _only_liked_rows(events: Events, rule: LikeRule) -> tuple[Events, Interactions]:
    """Without the users and items that have no like. The ranker treats those as new."""
    data = Interactions.from_events(events, rule)
    liking, liked = data.likes_per_user > 0, data.popularity > 0
    if (users := int(liking.sum())) < 2 or liked.sum() < 2:
        advice = "Import more events, or check min_rating and type_weights."
        raise TooLittleData(
            f"Too little data to train: the {len(events):,} events hold likes by {users:,} user(s) "
            f"of {liked.sum():,} item(s), and it takes 2 of each. "
            f"{advice if len(events) else 'Import events.'}"
        )
    if liking.all() and liked.all():
        return events, data
    del data
    events = events.select(liking[events.user] & liked[events.item]).compact()
    return events, Interactions.from_events(events, rule)


def _types_read(events: Events, rule: LikeRule) -> dict[str, str]:
    counts = np.bincount(events.type, minlength=len(events.type_names))
    names = (events.type_names[row] for row in np.argsort(-counts)[:_TYPES_LISTED] if counts[row])
    return {name: DESCRIPTIONS[rule.meaning(name)] for name in names}


def _summarise(data: Interactions, model: Model) -> DataSummary:
    counts = np.bincount(model.segments, minlength=len(SEGMENT_NAMES)).tolist()
    rated = data.pairs["rating"].any()
    return DataSummary(
        events=len(data.pairs),
        users=np.count_nonzero(data.likes_per_user),
        items=np.count_nonzero(data.popularity),
        likes=data.likes.nnz,
        repeat_share=1 - data.likes.nnz / data.pairs["count"][data.liked].sum(dtype=np.float64),
        min_rating=data.rule.min_rating if rated else None,
        segments=dict(zip(SEGMENT_NAMES, counts, strict=True)),
    )
