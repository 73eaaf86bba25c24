"""The default model: IPL-regularised embeddings, item neighbours, and solved IPL offsets."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from fairtail.model import Embeddings, Neighbours
from fairtail.ranking.kernels import offset_share
from fairtail.training.als import fit_als, rule_of_thumb
from fairtail.training.candidates import find_candidates
from fairtail.training.gains import Gains, fit_gains
from fairtail.training.neighbours import NeighbourSolver
from fairtail.training.offsets import OffsetSolver, candidate_reach
from fairtail.training.sketch import sketch_ranker
from fairtail.training.task import Fit, Task


class Preset(NamedTuple):
    widths: tuple[int, int]  # For dense data, and for sparse.
    sweeps: int
    fine_tunes: bool
    neighbours: int
    searches_ridge: bool
    gain_users: int


PRESETS = {
    "default": Preset((128, 256), 4, True, 100, True, 6000),
    "fast": Preset((128, 48), 5, False, 50, False, 600),
}
_SPARSE_DENSITY = 0.003
_MOST_PARAMETERS = 100_000_000
_RIDGES = (0.3, 1.0, 3.0, 9.0)
_GAIN_KEYS = tuple(f"{name}_gain" for name in Gains._fields)


def fit(task: Task) -> Fit:
    # After each small product, BLAS's own threads would spin on the CPUs that ours need.
    with threadpool_limits(1, "blas"):
        return _fit(task)


def _fit(task: Task) -> Fit:
    preset = PRESETS[task.settings.preset]
    blended = _blend(task, preset, _embed(task, preset))
    budget = task.settings.accuracy_budget if task.settings.debiasing == "ipl" else 0.0
    # With no validation, and none before it, there is no telling what offsets would cost.
    if budget and (task.validation or task.tuned.get("offset_strength")):
        return _with_offsets(task, blended, budget)
    return blended


def _is_sparse(task: Task) -> bool:
    users, items = task.train.shape
    return bool(task.train.likes.nnz < _SPARSE_DENSITY * users * items)


def _embed(task: Task, preset: Preset) -> Embeddings:
    """ALS gets close cheaply. BPR with the IPL regulariser goes on from there."""
    settings, likes = task.settings, task.train.likes
    width = int(task.tuned.get("dimensions", settings.dimensions or _width(task, preset)))
    task.progress("embeddings", 0.0)
    sweeps = settings.epochs or preset.sweeps
    start = fit_als(likes, width, *rule_of_thumb(likes), sweeps, settings.seed)
    steps, learning_rate = _schedule(likes)
    if settings.steps is not None:
        steps = settings.steps
    elif not preset.fine_tunes and settings.lambda_f is None:
        steps = 0
    if not steps:
        return start

    from fairtail.training.gradient.fine_tune import fine_tune

    return fine_tune(
        start,
        likes,
        gamma=task.gamma,
        lambda_f=settings.lambda_f if settings.debiasing == "ipl" else 0.0,
        l2=0.02 if settings.l2 is None else settings.l2,
        learning_rate=settings.learning_rate or learning_rate,
        steps=steps,
        seed=settings.seed,
        device=settings.device,
        progress=lambda _, done: task.progress("embeddings", done),
    )


def _schedule(likes: csr_array) -> tuple[int, float]:
    """Steps and their rate. With few likes for each vector, a long run undoes what ALS found."""
    richness = np.interp(np.log(likes.nnz / sum(likes.shape)), np.log([10, 40]), [0, 1])
    return round(40 * 5**richness), float(0.002 * 15**richness)


def _width(task: Task, preset: Preset) -> int:
    shape = task.train.shape
    affordable = max(_MOST_PARAMETERS // sum(shape) // 32 * 32, 32)
    return min(preset.widths[_is_sparse(task)], affordable, *shape)


def _blend(task: Task, preset: Preset, embeddings: Embeddings) -> Fit:
    train, tuned = task.train, task.tuned
    count = preset.neighbours if task.settings.neighbours is None else task.settings.neighbours
    task.progress("neighbours", 0.0)
    solver = NeighbourSolver(train, count)
    ridge = tuned.get("ridge", 6.0 if _is_sparse(task) else 1.0)
    neighbours: Neighbours
    if task.validation is None:
        neighbours = solver.solve(ridge)
        frozen = [tuned[key] for key in _GAIN_KEYS if key in tuned]
        gains = Gains(*frozen) if frozen else Gains.usual(embeddings, train)
    else:
        searching = preset.searches_ridge and count and "ridge" not in tuned
        best = -np.inf
        for tried, option in enumerate(_RIDGES if searching else (ridge,)):
            task.progress("neighbours", tried / len(_RIDGES))
            solved = solver.solve(option)
            fitted, ndcg = fit_gains(embeddings, solved, train, task.validation, preset.gain_users)
            if ndcg > best:
                best, ridge, neighbours, gains = ndcg, option, solved, fitted
    scalars = {"dimensions": embeddings.items.shape[1], "ridge": ridge}
    scalars |= zip(_GAIN_KEYS, gains, strict=True)
    return gains.blend(embeddings, neighbours, train)._replace(tuned=scalars)


def _with_offsets(task: Task, blended: Fit, budget: float) -> Fit:
    task.progress("offsets", 0.0)
    train, validation = task.train, task.validation
    ranker = sketch_ranker(blended, train)
    candidates = find_candidates(ranker, train, task.settings.preset)
    likes = np.diff(train.likes.indptr)[candidates.users]
    shares = [offset_share(count, ranker.model.usual_likes) for count in likes.tolist()]
    candidates = candidates._replace(shares=np.array(shares, np.float32))
    reach = candidate_reach(candidates, validation) if validation else task.tuned["reach"]
    solver = OffsetSolver(candidates, train, task.gamma, reach)
    task.progress("offsets", 0.5)
    if validation:
        strength = solver.strength_within(budget, validation, task.tuned.get("offset_strength"))
    else:
        strength = task.tuned["offset_strength"]
    tuned = {**blended.tuned, "reach": reach, "offset_strength": strength}
    offsets = solver.solve(strength)
    return blended._replace(tuned=tuned, offsets=offsets, candidates=candidates.pushed(offsets))
