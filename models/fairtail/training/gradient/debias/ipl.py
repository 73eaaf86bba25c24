"""Liu et al. 2023: items should get interactions in proportion to the users who like them."""

from collections.abc import Sequence

from torch import Tensor

from fairtail.training.gradient.objective import Batch, Bpr, total
from fairtail.training.gradient.pairs import sum_by


class Ipl(Bpr):
    fine_tunes = True

    def strengths(self) -> Sequence[float]:
        """Eq. 5 grows with the rates themselves, so measure lambda_f in their largest mean."""
        mean_rate = float((self.popularity[self.popularity > 0] ** (self.gamma - 1)).mean())
        return [share / mean_rate for share in (0.32, 0.16, 0.08, 0.04, 0.02)]

    def penalty(self, batch: Batch) -> Tensor:
        """Eq. 5, over every training pair."""
        liked = self.popularity > 0
        expected = total(sum_by(batch.pairs.item, batch.liked_scores.sigmoid(), len(liked)))
        rates = expected[liked] / self.popularity[liked] ** (2 - self.gamma)
        # The root has no gradient at 0, which one item, or equal items, would reach.
        return (rates.var(correction=0) + 1e-12).sqrt()
