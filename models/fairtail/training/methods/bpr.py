"""MF and LightGCN with any debiasing: converge in mini-batches, then fine-tune."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fairtail.model import Embeddings
from fairtail.training import distributed
from fairtail.training.gradient.debias import OBJECTIVES
from fairtail.training.gradient.fine_tune import rescale, usual_l2
from fairtail.training.gradient.loop import Trainer, choose_device, decaying, popularity_of
from fairtail.training.gradient.networks import LightGcn, MatrixFactors
from fairtail.training.gradient.objective import Bpr
from fairtail.training.memo import shared
from fairtail.training.sketch import Validator
from fairtail.training.solvers.als import fit_als, rule_of_thumb
from fairtail.training.task import Fit, Task


class Network(NamedTuple):
    module: type[MatrixFactors]
    learning_rate: float
    batches: int  # In an epoch.
    fine_share: float  # Of the learning rate, for the full-batch steps.
    l2_for_likes: Callable[[csr_array], float]


_NETWORKS = {
    "mf": Network(MatrixFactors, 0.015, 8, 1 / 6, usual_l2),
    "lightgcn": Network(LightGcn, 0.1, 4, 1 / 25, lambda likes: min(200 / likes.nnz, 0.004)),
}
_DIMENSIONS = 64
_START_SIZE = 0.03
_ROUNDS = {"default": (40, 80, 160, 320, 640), "fast": (20,)}  # In epochs.
_UNTUNED_EPOCHS = {"default": 80, "fast": 20}
_STEPS = {"default": 200, "fast": 20}
_LEAST_GAIN = 0.01


class Converged(NamedTuple):
    state: dict[str, Any]
    epochs: int


def fit(task: Task) -> Fit:
    settings, likes = task.settings, task.train.likes
    network, width = _NETWORKS[settings.model], settings.dimensions or _DIMENSIONS
    l2 = task.tuned.get("l2", network.l2_for_likes(likes)) if settings.l2 is None else settings.l2
    rate = settings.learning_rate or network.learning_rate
    popularity = popularity_of(likes, choose_device(settings.device))
    objective = OBJECTIVES[settings.debiasing](popularity, task.gamma, width)
    trainer = Trainer(
        likes, network.module(*_start(task, width), likes), objective, l2, settings.seed
    )
    if settings.preset == "fast":
        rescale(trainer)
    run = _Run(task, trainer, rate)

    # Methods that fine-tune all begin with plain BPR.
    loss = Bpr if objective.fine_tunes else type(objective)
    in_full = settings.model_dump_json(exclude={"debias", "lambda_f", "steps"})
    key = in_full, loss, task.tuned.get("epochs"), l2
    converged = shared(task.train, key, lambda: run.converge(network.batches))
    embeddings, strength = run.debias(converged)
    return Fit(embeddings, {"l2": l2, "epochs": converged.epochs, "lambda_f": strength})


def _start(task: Task, width: int) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
    """Noise, as in the papers. The fast preset lets ALS do most of the work."""
    likes, seed = task.train.likes, task.settings.seed
    if task.settings.preset == "fast":
        return distributed.from_first(fit_als(likes, width, *rule_of_thumb(likes), 3, seed)[:2])
    rng = np.random.default_rng(seed)
    users, items = (rng.standard_normal((rows, width), np.float32) for rows in likes.shape)
    return users * _START_SIZE, items * _START_SIZE


class _Run:
    def __init__(self, task: Task, trainer: Trainer, rate: float) -> None:
        self.task, self.trainer, self.rate = task, trainer, rate
        self.validator = Validator(task) if task.validation else None

    def converge(self, batches: int) -> Converged:
        """Train in rounds of doubling length, until one no longer pays on validation.

        Each round lets the rate decay: at a steady rate, noise hides slow progress.
        """
        settings = self.task.settings
        epochs = settings.epochs or int(self.task.tuned.get("epochs", 0))
        if epochs or not self.validator:
            return self._round(epochs or _UNTUNED_EPOCHS[settings.preset], batches, 0)
        first, *later = _ROUNDS[settings.preset]
        best = self._round(first, batches, 0)
        best_ndcg = self._ndcg(self.trainer.export())
        for length in later:
            longer = self._round(length, batches, best.epochs)
            ndcg = self._ndcg(self.trainer.export())
            if ndcg > best_ndcg:
                best = longer
            if ndcg <= best_ndcg * (1 + _LEAST_GAIN):
                break
            best_ndcg = ndcg
        return best

    def debias(self, converged: Converged) -> tuple[Embeddings, float]:
        """With the strongest setting whose validation NDCG is within the budget of the best.

        A weak penalty can raise NDCG, so the best is not always the converged model's.
        """
        settings, strengths = self.task.settings, self.trainer.objective.strengths()
        if settings.lambda_f is not None:
            strengths = [settings.lambda_f]
        elif not self.validator or settings.preset == "fast":
            strengths = [self.task.tuned.get("lambda_f", self.trainer.objective.usual_strength())]
        weakest, *stronger = strengths
        chosen = self._fine_tune(converged, weakest), weakest
        if not stronger:
            return chosen
        self.trainer.load_state_dict(converged.state, strict=False)
        best = max(self._ndcg(self.trainer.export()), self._ndcg(chosen[0]))
        for strength in stronger:
            ndcg = self._ndcg(embeddings := self._fine_tune(converged, strength))
            if ndcg < (1 - settings.accuracy_budget) * best:
                break
            chosen, best = (embeddings, strength), max(best, ndcg)
        return chosen

    def _round(self, epochs: int, batches: int, before: int) -> Converged:
        for done in self.trainer.run(decaying(self.rate, epochs), batches):
            self.task.progress(f"epochs {before + 1} to {before + epochs}", done / epochs)
        return Converged(deepcopy(self.trainer.state_dict()), before + epochs)

    def _fine_tune(self, converged: Converged, strength: float) -> Embeddings:
        settings, trainer = self.task.settings, self.trainer
        trainer.load_state_dict(converged.state, strict=False)
        usual = _STEPS[settings.preset] if trainer.objective.fine_tunes else 0
        steps = usual if settings.steps is None else settings.steps
        rate = self.rate * _NETWORKS[settings.model].fine_share
        for done in trainer.run(decaying(rate, steps), strength=strength):
            self.task.progress(f"full-batch steps, lambda_f {strength:.2g}", done / steps)
        return trainer.export(strength)

    def _ndcg(self, embeddings: Embeddings) -> float:
        assert self.validator
        return distributed.from_first(self.validator.ndcg(Fit(embeddings, {})))
