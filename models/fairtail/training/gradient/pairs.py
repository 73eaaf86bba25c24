"""Liked pairs as tensors, and the items to contrast them with."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from fairtail.arrays import Rows
from fairtail.compute import kernel


class Pairs(NamedTuple):
    """Grouped by user. The weights sum to 1, and give every user the same say."""

    user: Tensor
    item: Tensor
    weight: Tensor

    @staticmethod
    def of(likes: csr_array, device: torch.device) -> Pairs:
        lengths = np.diff(likes.indptr)
        user = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        weight = likes.data / np.bincount(user, likes.data)[user] / np.count_nonzero(lengths)
        columns = user, likes.indices.astype(np.int32), weight.astype(np.float32)
        return Pairs(*(torch.from_numpy(column).to(device) for column in columns))

    def every(self, step: int, first: int) -> Pairs:
        return Pairs(*(column[first::step].contiguous() for column in self))


def sum_by(rows: Tensor, values: Tensor, length: int) -> Tensor:
    return values.new_zeros(length).index_add(0, rows, values)


@kernel
def draw_negatives(starts: Rows, liked: Rows, items: int, rng: np.random.Generator) -> Rows:
    """For each like, a uniformly drawn item that its user does not like (any, if they like all)."""
    negatives = np.empty(len(liked), np.int32)
    liked_by = np.full(items, -1, np.int32)
    for user in range(len(starts) - 1):
        if starts[user + 1] - starts[user] < items:
            for pair in range(starts[user], starts[user + 1]):
                liked_by[liked[pair]] = user
        for pair in range(starts[user], starts[user + 1]):
            item = int(rng.random() * items)
            while liked_by[item] == user:
                item = int(rng.random() * items)
            negatives[pair] = item
    return negatives
