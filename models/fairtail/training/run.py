"""A whole training run: hold out, tune, measure, then refit on everything."""

import pkgutil
from typing import NamedTuple

import numpy as np

from fairtail.data.catalogue import Catalogue
from fairtail.data.events import Events
from fairtail.data.interactions import Interactions
from fairtail.data.likes import LikeRule
from fairtail.data.segments import SEGMENT_NAMES
from fairtail.errors import TooLittleData
from fairtail.model import Model
from fairtail.ranking.ranker import Ranker
from fairtail.report import DataSummary, Report
from fairtail.settings import TrainSettings
from fairtail.training.figures import measure_curves, measure_figures
from fairtail.training.finish import build_model
from fairtail.training.gamma import choose_gamma
from fairtail.training.holdout import split_by_user, users_with_likes
from fairtail.training.task import Method, Progress, Task, no_progress

# By name, because some of these import torch, which takes seconds.
METHODS = {
    "blend": "fairtail.training.blend:fit",
    "mf": "fairtail.training.gradient.fit:fit",
    "lightgcn": "fairtail.training.gradient.fit:fit",
    "rankals": "fairtail.training.rankals:fit",
    "popular": "fairtail.training.simple:fit_popular",
    "random": "fairtail.training.simple:fit_random",
}
HOLDOUT_SHARE = 0.125  # The IPL paper's validation-to-train ratio, 1 to 7.
LEAST_HELD_OUT = 100
_CURVE_USERS = {"default": 6000, "fast": 1000}
_RETUNE_GROWTH = 1.5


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
    """`previous` is the live model's report. Its gamma is kept, and what it tuned is reused."""
    progress("reading likes", 0.0)
    everything = Interactions.from_events(events, LikeRule.for_events(events, settings))
    everything = _only_liked_rows(everything, len(events))
    parts = _hold_out(everything, settings.seed)
    model, report = tune(
        *parts, settings, previous=previous, catalogue=catalogue, progress=progress
    )
    if report.validation:
        del model, parts
        model = refit(everything, report, progress)
    liking = int(np.count_nonzero(everything.rule.strength(everything.rule.signals(events))))
    data = _summarise(everything, model, len(events), liking)
    return Trained(model, report.model_copy(update={"data": data}))


def tune(
    train: Interactions,
    validation: Interactions | None,
    settings: TrainSettings,
    *,
    previous: Report | None = None,
    catalogue: Catalogue | None = None,
    progress: Progress = no_progress,
    curves: bool = True,
) -> Trained:
    """Fit on `train` alone, under its rows, and measure on `validation`."""
    if validation is not None and not validation.likes.nnz:
        validation = None
    gamma = choose_gamma(train, settings, previous, progress)
    reused = previous if previous and _still_fits(previous, settings, train) else None
    task = Task(train, validation, settings, gamma.value, reused.tuned if reused else {}, progress)
    fit = _method(settings)(task)
    progress("finishing", 0.0)
    model = build_model(fit, train, settings, gamma.value)

    figures, points, curve_users, notes = None, {}, 0, list(gamma.notes)
    if validation is None:
        notes.append("Too little data to hold any out: settings are fixed defaults, unmeasured.")
    else:
        progress("measuring", 0.0)
        figures = measure_figures(Ranker(model), train, validation)
        if curves:
            progress("measuring", 0.2)
            most_users = _CURVE_USERS[settings.preset]
            curve_users = len(users_with_likes(validation, most_users))
            known = {i: catalogue[i] for i in model.item_ids if i in catalogue} if catalogue else {}
            points = measure_curves(Ranker(model, known), train, validation, most_users)
    report = Report(
        settings=settings,
        data=_summarise(train, model, len(train.liked), train.likes.nnz),
        gamma=gamma.value,
        gamma_fixed=gamma.fixed,
        tuned=dict(fit.tuned),
        tuned_on_likes=reused.tuned_on_likes if reused else train.likes.nnz,
        validation=figures,
        curves=points,
        curve_users=curve_users,
        notes=notes,
    )
    return Trained(model, report)


def refit(everything: Interactions, report: Report, progress: Progress = no_progress) -> Model:
    """Repeat a tuned fit on more data, with its scalars frozen."""

    def refit_progress(stage: str, done: float) -> None:
        progress(f"refit: {stage}", done)

    task = Task(everything, None, report.settings, report.gamma, report.tuned, refit_progress)
    fit = _method(report.settings)(task)
    refit_progress("finishing", 0.0)
    return build_model(fit, everything, report.settings, report.gamma)


def _hold_out(data: Interactions, seed: int) -> tuple[Interactions, Interactions | None]:
    rest, held_out = split_by_user(data, HOLDOUT_SHARE, np.random.default_rng(seed))
    return (rest, held_out) if held_out.likes.nnz >= LEAST_HELD_OUT else (data, None)


def _method(settings: TrainSettings) -> Method:
    method: Method = pkgutil.resolve_name(METHODS[settings.model])
    return method


def _still_fits(previous: Report, settings: TrainSettings, train: Interactions) -> bool:
    """Whether a search would be run under the same settings, on data of about the same size."""
    free = {"retune", "seed", "device", "accuracy_budget", "stale_after"}
    same = previous.settings.model_dump(exclude=free) == settings.model_dump(exclude=free)
    growth = train.likes.nnz / previous.tuned_on_likes
    close = 1 / _RETUNE_GROWTH < growth < _RETUNE_GROWTH
    return same and close and previous.validation is not None and not settings.retune


def _only_liked_rows(data: Interactions, events: int) -> Interactions:
    """Without the users and items that have no like. The ranker treats those as new."""
    likes = np.diff(data.likes.indptr)
    data = data.select((likes[data.user] > 0) & (data.popularity[data.pairs.item] > 0)).compact()
    users, items = data.shape
    if users < 2 or items < 2:
        advice = "Import more events, or check min_rating and type_weights."
        raise TooLittleData(
            f"Too little data to train: the {events:,} events hold likes by {users:,} user(s) of "
            f"{items:,} item(s), and it takes 2 of each. {advice if events else 'Import events.'}"
        )
    return data


def _summarise(data: Interactions, model: Model, events: int, liking_events: int) -> DataSummary:
    counts = np.bincount(model.segments, minlength=len(SEGMENT_NAMES)).tolist()
    return DataSummary(
        events=events,
        users=len(users_with_likes(data)),
        items=np.count_nonzero(data.popularity),
        likes=data.likes.nnz,
        repeat_share=max(1 - data.likes.nnz / max(liking_events, 1), 0.0),
        min_rating=data.rule.min_rating,
        segments=dict(zip(SEGMENT_NAMES, counts, strict=True)),
    )
