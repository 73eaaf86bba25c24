"""Liu et al. 2023: items should get interactions in proportion to the users who like them."""

from collections.abc import Sequence

from torch import Tensor

from fairtail.training.gradient.objective import Batch, Bpr, total
from fairtail.training.gradient.pairs import sum_by

# How far above a user's mean liked score an item has even odds of being listed. Few likes get
# that far, just as few held-out likes reach a list.
_MARGIN = 3.0


class Ipl(Bpr):
    fine_tunes = True

    def strengths(self) -> Sequence[float]:
        return 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032

    def penalty(self, batch: Batch) -> Tensor:
        """Eq. 5 over every training pair, with two changes.

        The paper takes sigmoid(score) as the chance of being listed. But BPR leaves the level of a
        user's scores free, and on sparse data nearly every like scores so high that the sigmoid is
        flat. So scores are measured from the user's own mean. And the spread of the rates is taken
        over their mean, as in DI, so that lowering all of them earns nothing.
        """
        liked = self.popularity > 0
        chances = (batch.liked_scores - _users_mean(batch) - _MARGIN).sigmoid()
        expected = total(sum_by(batch.pairs.item, chances, len(liked)))
        rates = expected[liked] / self.popularity[liked] ** (2 - self.gamma)
        # The root has no gradient at 0, which one item, or equal items, would reach.
        return ((rates / rates.mean()).var(correction=0) + 1e-12).sqrt()


def _users_mean(batch: Batch) -> Tensor:
    """For each pair, the mean score of its user's likes."""
    user, scores, users = batch.pairs.user, batch.liked_scores, len(batch.users)
    sums = total(sum_by(user, scores, users))
    if sums.requires_grad:
        sums.register_hook(total)  # type: ignore[no-untyped-call]  # Other ranks' pairs use it too.
    return (sums / total(user.bincount(minlength=users)).clamp(min=1)).index_select(0, user)
