"""Plain BPR, and the hooks by which a debiasing method departs from it."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from fairtail.model import Embeddings
from fairtail.training import distributed
from fairtail.training.gradient.pairs import Pairs


class Batch(NamedTuple):
    """This rank's part of one step."""

    pairs: Pairs
    negative: Tensor  # For each pair, an item that its user does not like.
    liked_scores: Tensor
    negative_scores: Tensor
    users: Tensor  # All the vectors.
    items: Tensor


class Bpr(nn.Module):
    """A loss must be a sum over the batch's pairs, or a function of `total`s of such sums."""

    fine_tunes: ClassVar[bool] = False  # Whether full-batch steps, with the penalty, come last.

    def __init__(self, popularity: Tensor, gamma: float, width: int) -> None:
        super().__init__()
        self.popularity, self.gamma = popularity, gamma

    def strengths(self) -> Sequence[float]:
        """The values of `lambda_f` to try, weakest first."""
        return (0.0,)

    def usual_strength(self) -> float:
        """For when there is no search: the weakest but one."""
        return self.strengths()[:2][-1]

    def reweigh(self, pairs: Pairs) -> Pairs:
        return pairs

    def loss(self, batch: Batch) -> Tensor:
        return -(batch.pairs.weight @ logsigmoid(batch.liked_scores - batch.negative_scores))

    def penalty(self, batch: Batch) -> Tensor:
        return batch.users.new_zeros(())

    def export(self, users: Tensor, items: Tensor, strength: float) -> Embeddings:
        return as_embeddings(users, items, items.new_zeros(len(items)))


def as_embeddings(users: Tensor, items: Tensor, bias: Tensor) -> Embeddings:
    return Embeddings(
        *(part.detach().to("cpu", copy=True).numpy() for part in (users, items, bias))
    )


def total(part: Tensor) -> Tensor:
    """The sum over all ranks. The gradient flows to this rank's part."""
    if distributed.count() == 1:
        return part
    whole = part.detach().clone()
    torch.distributed.all_reduce(whole)
    return whole + (part - part.detach())
