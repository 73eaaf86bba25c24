"""Gamma: how steeply exposure grows with popularity (Yang et al. 2018)."""

from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts
from fairtail.data.interactions import Interactions
from fairtail.ranking.ranker import Query
from fairtail.report import Report
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Split, people_of, users_with_likes
from fairtail.training.sketch import sketch_ranker
from fairtail.training.solvers.als import fit_als, rule_of_thumb
from fairtail.training.task import Fit, Progress, Task, no_progress

STAND_IN = 1.5
# From 2 on, the criterion would give fewer interactions to better-liked items.
BOUNDS = 1.0, 1.9
_LEAST_LEVELS = 20
_LIST_LENGTH = 50
_BLOCKBUSTER_SHARE = 0.005
_MOST_L2 = 0.008  # More would itself push the lists towards popular items.
_MOST_USERS = 50_000


class Gamma(NamedTuple):
    value: float
    fixed: bool  # Whether retrains keep it, so that DI stays comparable.
    notes: tuple[str, ...] = ()


def choose_gamma(
    train: Interactions, settings: TrainSettings, previous: Report | None, progress: Progress
) -> Gamma:
    if isinstance(settings.gamma, float):
        return Gamma(settings.gamma, True)
    if settings.gamma is None:
        if previous and previous.gamma_fixed:
            return Gamma(previous.gamma, True)
        if settings.preset == "fast" or settings.model in ("recent", "own", "popular", "random"):
            note = f"Gamma is the stand-in {STAND_IN}, to save time. gamma=estimate fits it."
            return Gamma(STAND_IN, False, (note,))
    return estimate_gamma(train, settings, progress)


def estimate_gamma(
    train: Interactions, settings: TrainSettings, progress: Progress = no_progress
) -> Gamma:
    """From the lists of plain BPR matrix factorisation, since the slope depends on the model."""
    slope = None
    if len(np.unique(train.popularity)) >= _LEAST_LEVELS:
        slope = exposure_slope(_plain_exposure(train, settings, progress), train.popularity)
    if slope is None:
        note = f"Too few levels of popularity to estimate gamma: it is {STAND_IN} for now."
        return Gamma(STAND_IN, False, (note,))
    bounded = round(float(np.clip(slope, *BOUNDS)), 3)
    if BOUNDS[0] <= slope <= BOUNDS[1]:
        return Gamma(bounded, True)
    return Gamma(bounded, True, (f"Gamma was estimated at {slope:.2f}, and bounded to {bounded}.",))


def exposure_slope(appearances: Counts, popularity: Counts) -> float | None:
    """The slope of log(mean appearances) on log(popularity), over the levels that appear at all.

    The very top items are left out: they are in nearly every list, and can rise no further.
    """
    order = np.argsort(-popularity, kind="stable")[int(_BLOCKBUSTER_SHARE * len(popularity)) :]
    levels, level = np.unique(popularity[order], return_inverse=True)
    means = np.bincount(level, appearances[order]) / np.bincount(level)
    usable = (means > 0) & (levels > 0)
    if usable.sum() < _LEAST_LEVELS:
        return None
    return float(np.polyfit(np.log(levels[usable]), np.log(means[usable]), 1)[0])


def _plain_exposure(train: Interactions, settings: TrainSettings, progress: Progress) -> Counts:
    from fairtail.training.gradient.fine_tune import fine_tune, usual_l2

    progress("estimating gamma", 0.0)
    start = fit_als(train.likes, 64, *rule_of_thumb(train.likes), 3, settings.seed)
    embeddings = fine_tune(
        start,
        train.likes,
        gamma=STAND_IN,
        lambda_f=0.0,
        l2=min(usual_l2(train.likes), _MOST_L2),
        learning_rate=0.03,
        steps=60,
        seed=settings.seed,
        device=settings.device,
        progress=lambda _, done: progress("estimating gamma", done),
    )
    ranker = sketch_ranker(
        Fit(embeddings, {}), Task(Split("random", train, None), settings, STAND_IN)
    )
    people = people_of(train, users_with_likes(train, _MOST_USERS))
    rows = ranker.rank_many(people, Query(_LIST_LENGTH)).rows
    return np.bincount(rows[rows >= 0], minlength=train.shape[1])
