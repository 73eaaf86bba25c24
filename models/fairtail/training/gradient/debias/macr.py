"""Wei et al. 2021: learn the item's and the user's own pull apart, then subtract the item's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from fairtail.model import Embeddings
from fairtail.training.gradient.objective import Batch, Bpr, as_embeddings

# At the paper's 0.001, the joint loss drives every item's pull to 1, and c has nothing to subtract.
_BRANCH_WEIGHT = 0.1


class Macr(Bpr):
    def __init__(self, popularity: Tensor, gamma: float, width: int) -> None:
        super().__init__(popularity, gamma, width)
        self.user_branch = nn.Parameter(torch.zeros(width))
        self.item_branch = nn.Parameter(torch.zeros(width))

    def strengths(self) -> Sequence[float]:
        """The paper's c, which acts only after training."""
        return 0, 2, 3, 4, 5, 6, 8, 12

    def loss(self, batch: Batch) -> Tensor:
        user = (batch.users @ self.user_branch).index_select(0, batch.pairs.user)
        pull = batch.items @ self.item_branch
        liked, negative = (
            pull.index_select(0, batch.pairs.item),
            pull.index_select(0, batch.negative),
        )
        joint = _cross_entropy(
            batch.liked_scores * liked.sigmoid() * user.sigmoid(),
            batch.negative_scores * negative.sigmoid() * user.sigmoid(),
        )
        branches = _cross_entropy(liked, negative) + _cross_entropy(user, user)
        return batch.pairs.weight @ (joint + _BRANCH_WEIGHT * branches)

    def export(self, users: Tensor, items: Tensor, strength: float) -> Embeddings:
        """(y - c) times the item's pull. The user's pull changes no order, so it is left out."""
        pull = (items @ self.item_branch).sigmoid()
        return as_embeddings(users, items * pull[:, None], -strength * pull)


def _cross_entropy(liked: Tensor, negative: Tensor) -> Tensor:
    return -logsigmoid(liked) - logsigmoid(-negative)
