"""Full-batch BPR + IPL steps from vectors that another method found."""

import numpy as np
import torch
from scipy.sparse import csr_array

from fairtail.data.interactions import density
from fairtail.model import Embeddings
from fairtail.training.gradient.debias.ipl import Ipl
from fairtail.training.gradient.loop import Trainer, choose_device, decaying, popularity_of
from fairtail.training.gradient.networks import MatrixFactors
from fairtail.training.gradient.pairs import draw_negatives
from fairtail.training.task import Progress, no_progress

_SCALES = np.geomspace(0.25, 64, 17)


def usual_l2(likes: csr_array) -> float:
    """For plain matrix factorisation. Fitted to validation results on public data."""
    return float(min(5 * np.sqrt(min(density(likes) / 0.005, 1) / likes.nnz), 0.03))


def fine_tune(
    start: Embeddings,
    likes: csr_array,
    *,
    gamma: float,
    lambda_f: float,
    l2: float,
    learning_rate: float,
    steps: int,
    seed: int,
    device: str,
    progress: Progress = no_progress,
) -> Embeddings:
    """`start` has no bias, and any scale."""
    objective = Ipl(popularity_of(likes, choose_device(device)), gamma, start.items.shape[1])
    trainer = Trainer(likes, MatrixFactors(start.users, start.items, likes), objective, l2, seed)
    rescale(trainer)
    for done in trainer.run(decaying(learning_rate, steps), strength=lambda_f):
        progress("fine-tuning with IPL", done / steps)
    return trainer.export()


@torch.no_grad()
def rescale(trainer: Trainer) -> None:
    """Stretch both sides to where the loss is lowest. Adam would spend many steps on just that."""
    likes, users, items = trainer.likes, trainer.network.users, trainer.network.items
    rng = np.random.default_rng(trainer.seed)
    drawn = torch.from_numpy(draw_negatives(likes.indptr, likes.indices, len(items), rng))
    batch = trainer.score(trainer.pairs, drawn.to(trainer.device))
    user_cost = float(users.norm(dim=1).square() @ trainer.user_decay) + 1e-30
    item_cost = float(items.norm(dim=1).square() @ trainer.item_decay) + 1e-30

    def loss_at(scale: float) -> float:
        scaled = batch._replace(
            liked_scores=batch.liked_scores * scale, negative_scores=batch.negative_scores * scale
        )
        return float(trainer.objective.loss(scaled) + scale * (user_cost * item_cost) ** 0.5)

    root, balance = min(_SCALES, key=loss_at) ** 0.5, (item_cost / user_cost) ** 0.25
    users.mul_(root * balance)
    items.mul_(root / balance)
