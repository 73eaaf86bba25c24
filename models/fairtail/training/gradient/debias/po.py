"""Zhu et al. 2021: among liked items, the score should not follow popularity."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fairtail.training.gradient.objective import Batch, Bpr, total


class Po(Bpr):
    fine_tunes = True

    def strengths(self) -> Sequence[float]:
        return 0.01, 0.03, 0.1

    def penalty(self, batch: Batch) -> Tensor:
        """The square of Pearson's correlation, from raw moments, because those add over ranks."""
        x, y = self.popularity[batch.pairs.item].double(), batch.liked_scores.double()
        sums = total(torch.stack([x.sum(), y.sum(), x @ x, y @ y, x @ y]))
        mean_x, mean_y, xx, yy, xy = sums / self.popularity.sum()
        variances = (xx - mean_x.square()) * (yy - mean_y.square())
        squared: Tensor = (xy - mean_x * mean_y).square() / (variances + 1e-9)
        return squared
