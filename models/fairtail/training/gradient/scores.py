"""Differentiable scores of triples, without a vector in memory for each triple."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairtail.compute import cpu_count, in_blocks
from fairtail.training.gradient import kernels

_WORK_FOR_A_THREAD = 1 << 20  # In triples times width. Under this, starting one does not pay.
_GPU_CHUNK = 1 << 26  # In the same unit.


def triple_scores(users: Tensor, items: Tensor, triples: Tensor) -> Tensor:
    """From lines of users (sorted), liked items and negative items, the two lines of scores."""
    return _TripleScores.apply(users, items, triples)  # type: ignore[no-any-return]


class _TripleScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        return (chunked_scores if tensors[0].is_cuda else _compiled_scores)(*tensors)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        gradients = chunked_gradients if slopes[0].is_cuda else _compiled_gradients
        return *gradients(slopes[0].contiguous(), *ctx.saved_tensors), None


def chunked_scores(users: Tensor, items: Tensor, triples: Tensor) -> Tensor:
    parts = triples.split(_GPU_CHUNK // users.shape[1], dim=1)  # type: ignore[no-untyped-call]
    return torch.cat([(users[part[0]] * items[part[1:]]).sum(-1) for part in parts], dim=1)


def chunked_gradients(
    slopes: Tensor, users: Tensor, items: Tensor, triples: Tensor
) -> tuple[Tensor, Tensor]:
    of_users, of_items = torch.zeros_like(users), torch.zeros_like(items)
    chunk = _GPU_CHUNK // users.shape[1]
    for start in range(0, triples.shape[1], chunk):
        part, slope = triples[:, start : start + chunk], slopes[:, start : start + chunk, None]
        of_users.index_add_(0, part[0], (slope * items[part[1:]]).sum(0))
        of_items.index_add_(0, part[1:].flatten(), (slope * users[part[0]]).flatten(0, 1))
    return of_users, of_items


def _compiled_scores(*tensors: Tensor) -> Tensor:
    users, items, triples = (tensor.detach().numpy() for tensor in tensors)
    length = triples.shape[1]
    scores = np.empty((2, length), np.float32)
    in_blocks(
        lambda start, stop: kernels.score_triples(users, items, triples, scores, start, stop),
        length,
        max(math.ceil(length / cpu_count()), _WORK_FOR_A_THREAD // users.shape[1]),
    )
    return torch.from_numpy(scores)


def _compiled_gradients(*tensors: Tensor) -> tuple[Tensor, Tensor]:
    """Each row is summed by one thread, in the triples' order, so threads never change a result."""
    slopes, users, items, triples = (tensor.detach().numpy() for tensor in tensors)
    of_users, of_items = np.empty_like(users), np.empty_like(items)
    sides = (kernels.user_gradients, items, of_users), (kernels.item_gradients, users, of_items)
    parts = math.ceil(cpu_count() / 2)

    def work(start: int, stop: int) -> None:
        for side, part in (divmod(task, parts) for task in range(start, stop)):
            fill, source, out = sides[side]
            first, last = len(out) * part // parts, len(out) * (part + 1) // parts
            fill(slopes, source, triples, out, first, last)

    small = triples.shape[1] * users.shape[1] < _WORK_FOR_A_THREAD
    in_blocks(work, 2 * parts, 2 * parts if small else 1)
    return torch.from_numpy(of_users), torch.from_numpy(of_items)
