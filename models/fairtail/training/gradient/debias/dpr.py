"""Zhu et al. 2020: an adversary should not be able to tell an item's popularity from its score."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from fairtail.training.gradient.objective import Batch, Bpr

_POPULAR_SHARE = 0.2
_HIDDEN = 8
_NORMAL_WEIGHT = 0.1


class Dpr(Bpr):
    fine_tunes = True

    def __init__(self, popularity: Tensor, gamma: float, width: int) -> None:
        super().__init__(popularity, gamma, width)
        self.popular = (popularity > popularity.quantile(1 - _POPULAR_SHARE)).float()
        # Bends spread over the usual scores: a start that needs no random numbers.
        self.bends = nn.Parameter(torch.linspace(-4, 8, _HIDDEN))
        self.output = nn.Parameter(torch.zeros(_HIDDEN))

    def strengths(self) -> Sequence[float]:
        return 0.03, 0.1, 0.3

    def penalty(self, batch: Batch) -> Tensor:
        scores = torch.stack([batch.liked_scores, batch.negative_scores])
        # The same values with the gradient reversed: what the adversary lowers, the vectors raise.
        hidden = ((2 * scores.detach() - scores)[..., None] - self.bends).sigmoid()
        popular = self.popular[torch.stack([batch.pairs.item, batch.negative])]
        guess = (2 * hidden - 1) @ self.output
        errors = binary_cross_entropy_with_logits(guess, popular, reduction="none").mean(dim=0)
        divergence = _from_standard_normal(batch).index_select(0, batch.pairs.user)
        return batch.pairs.weight @ (errors + _NORMAL_WEIGHT * divergence)


def _from_standard_normal(batch: Batch) -> Tensor:
    """The KL divergence of each user's scores, from their mean and variance over all items."""
    centre = batch.items.mean(dim=0)
    spread = (batch.items - centre).T @ (batch.items - centre) / len(batch.items)
    mean, variance = batch.users @ centre, (batch.users @ spread * batch.users).sum(dim=1)
    return (mean.square() + variance - variance.clamp(min=1e-6).log() - 1) / 2
