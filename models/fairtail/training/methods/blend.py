"""The default model: IPL-regularised embeddings, item links, gains, and solved IPL offsets.

With useful times it has all the terms, and its gains are fitted on a replay. Without, it has a
trained vector for each user, the neighbours, the texts and popularity.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fairtail.data.interactions import density
from fairtail.model import Embeddings
from fairtail.splits.protocols import RANDOM_K
from fairtail.splits.replay import K
from fairtail.training.methods.blend_gains import timed_gains, untimed_gains
from fairtail.training.sketch import Validator, sketch_ranker
from fairtail.training.solvers.als import fit_als, rule_of_thumb
from fairtail.training.solvers.candidates import find_audience
from fairtail.training.solvers.neighbours import NeighbourSolver, find_followers
from fairtail.training.solvers.offsets import OffsetSolver, candidate_reach
from fairtail.training.task import Fit, Task


class Preset(NamedTuple):
    widths: tuple[int, int]  # For dense data, and for sparse.
    timed_width: int
    sweeps: int
    fine_tunes: bool
    neighbours: int
    searches: bool


PRESETS = {
    "default": Preset((128, 256), 128, 4, True, 100, True),
    "fast": Preset((128, 48), 48, 5, False, 50, False),
}
_SPARSE_DENSITY = 0.003
_MOST_PARAMETERS = 100_000_000
_THIN_LIKES = 8  # For each user and item.
_L2_FACTORS = (1.0, 1.5, 2.2, 3.3)
_L2_REQUESTS = 10_000
_RIDGES = (0.3, 1.0, 3.0, 9.0, 27.0)  # Four are tried: the last four on thin data.
_SHORT_VECTORS = 0.3
_TILT = 2.0
_LEAST_STEPS = 40
_MOST_TIMED_WORK = 400_000_000  # Steps times likes.
_TIMED_LAMBDA_F = 0.001  # Popularity then comes from the trends, and hardly from the vectors.


def fit(task: Task) -> Fit:
    preset = PRESETS[task.settings.preset]
    blended = _blend(task, preset, _embed(task, preset))
    budget = task.settings.accuracy_budget if task.settings.debiasing == "ipl" else 0.0
    # With no validation, and none before it, there is no telling what offsets would cost.
    if budget and (task.validation or task.tuned.get("offset_strength")):
        return _with_offsets(task, blended, budget)
    return blended


def _is_sparse(task: Task) -> bool:
    return density(task.train.likes) < _SPARSE_DENSITY


def _is_thin(task: Task) -> bool:
    """As 5-core reviews are. With times, the vectors matter too little to be worth a search."""
    return not task.timed and task.train.likes.nnz < _THIN_LIKES * sum(task.train.shape)


def _embed(task: Task, preset: Preset) -> Fit:
    """ALS gets close cheaply. BPR with the IPL regulariser goes on from there."""
    settings, likes = task.settings, task.train.likes
    width = int(task.tuned.get("dimensions", settings.dimensions or _width(task, preset)))
    task.progress("embeddings", 0.0)
    start = _best_als(task, preset, width)
    steps, learning_rate, lambda_f = _schedule(likes, timed=task.timed)
    if settings.lambda_f is not None:
        lambda_f = settings.lambda_f
    if settings.steps is not None:
        steps = settings.steps
    elif not preset.fine_tunes and settings.lambda_f is None:
        steps = 0
    if not steps:
        return start

    from fairtail.training.gradient.fine_tune import fine_tune

    embeddings = fine_tune(
        start.embeddings,
        likes,
        gamma=task.gamma,
        lambda_f=lambda_f if settings.debiasing == "ipl" else 0.0,
        l2=0.02 if settings.l2 is None else settings.l2,
        learning_rate=settings.learning_rate or learning_rate,
        steps=steps,
        seed=settings.seed,
        device=settings.device,
        progress=lambda _, done: task.progress("embeddings", done),
    )
    return start._replace(embeddings=embeddings)


def _best_als(task: Task, preset: Preset, width: int) -> Fit:
    """With very few likes for each vector, the usual l2 overfits, so it is searched."""
    likes, settings, searches = task.train.likes, task.settings, preset.searches and _is_thin(task)
    (l2, confidence), sweeps = (
        rule_of_thumb(likes),
        settings.epochs or preset.sweeps * (1 + searches),
    )

    def fit(factor: float) -> Fit:
        tuned = {"dimensions": width, "l2_factor": factor}
        return Fit(fit_als(likes, width, factor * l2, confidence, sweeps, settings.seed), tuned)

    if searches and task.validation and "l2_factor" not in task.tuned:
        return max(map(fit, _L2_FACTORS), key=Validator(task, _L2_REQUESTS).ndcg)
    return fit(task.tuned.get("l2_factor", 1.0))


def _schedule(likes: csr_array, *, timed: bool) -> tuple[int, float, float]:
    """Steps, their rate and lambda_f. With few likes for each vector, a long run undoes what ALS
    found, and a short one needs a stronger regulariser to do as much.
    """
    richness = np.interp(np.log(likes.nnz / sum(likes.shape)), np.log([10, 40]), [0, 1])
    lambda_f = _TIMED_LAMBDA_F if timed else float(0.1 / 12**richness)
    steps = round(_LEAST_STEPS * 5**richness)
    if timed:  # The other terms then make up for rougher vectors, so a long run is not worth hours.
        steps = min(steps, max(_MOST_TIMED_WORK // likes.nnz, _LEAST_STEPS))
    return steps, float(0.002 * 15**richness), lambda_f


def _width(task: Task, preset: Preset) -> int:
    shape = task.train.shape
    affordable = max(_MOST_PARAMETERS // sum(shape) // 32 * 32, 32)
    return min(
        preset.timed_width if task.timed else preset.widths[_is_sparse(task)], affordable, *shape
    )


def _blend(task: Task, preset: Preset, embedded: Fit) -> Fit:
    train, settings, embeddings = task.train, task.settings, embedded.embeddings
    count = preset.neighbours if settings.neighbours is None else settings.neighbours
    task.progress("neighbours", 0.0)
    ridges: Sequence[float] = [task.tuned.get("ridge", 6.0 if _is_sparse(task) else 1.0)]
    if not task.timed and task.validation and preset.searches and count:
        ridges = ridges if "ridge" in task.tuned else _RIDGES[_is_thin(task) :][:4]
    fits = [
        Fit(embeddings, {**embedded.tuned, "ridge": ridge}, neighbours=links)
        for ridge, links in zip(ridges, NeighbourSolver(train, count).solve(ridges), strict=True)
    ]
    if task.timed:
        followers = find_followers(train, count, settings.seed)
        parts = fits[0]._replace(embeddings=_directions(task, embeddings), followers=followers)
        return timed_gains(task, parts)
    task.progress("gains", 0.0)
    return untimed_gains(task, fits)


def _directions(task: Task, embeddings: Embeddings) -> Embeddings:
    """Item vectors of length near 1, and less for those learnt from little. Their length mostly
    says how popular they were, which the trends say better. The bias marks the trained items.
    """
    trained = task.train.popularity > 0
    lengths = np.linalg.norm(embeddings.items, axis=1) * trained
    scale = trained / (lengths + _SHORT_VECTORS * lengths[trained].mean() + 1e-12)
    items = embeddings.items * scale[:, None].astype(np.float32)
    return Embeddings(embeddings.users, items, trained.astype(np.float32))


def _with_offsets(task: Task, blended: Fit, budget: float) -> Fit:
    task.progress("offsets", 0.0)
    ranker = sketch_ranker(blended, task)
    audience = find_audience(ranker, task.train, task.settings.preset)
    holdouts = filter(None, (task.validation, task.split.repeats))
    judged = [pair for pair in (audience.for_holdout(h, ranker) for h in holdouts) if pair[1]]
    reach = candidate_reach(*judged[0]) if judged else task.tuned.get("reach", 0.0)
    # By current demand alone, a new hit in the tail is held back as much as an old bestseller.
    tilt = -_TILT * task.timed * np.log1p(task.train.popularity / task.settings.min_likes)
    k = K if task.timed else RANDOM_K
    solver = OffsetSolver(audience, task.demand, tilt.astype(np.float32), task.gamma, reach, k)
    task.progress("offsets", 0.5)
    strength = task.tuned.get("offset_strength", 0.0)
    if judged:
        strength = solver.strength_within(budget, judged, strength)
    offsets = solver.solve(strength)
    return blended._replace(
        tuned={**blended.tuned, "reach": reach, "offset_strength": strength},
        offsets=offsets,
        audience=audience._replace(candidates=audience.candidates.pushed(offsets)),
    )
