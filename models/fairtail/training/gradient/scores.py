"""Differentiable scores of chosen pairs, without a vector in memory for each pair."""

import math
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from fairtail.arrays import Floats, Rows
from fairtail.compute import cpu_count, in_blocks, kernel

_WORK_FOR_A_THREAD = 1 << 21  # Multiplications; under this, starting one costs more than it saves.
_GPU_CHUNK = 1 << 26  # Floats gathered at once.


def pair_scores(users: Tensor, items: Tensor, user: Tensor, item: Tensor) -> Tensor:
    """`users[user[p]] @ items[item[c, p]]`, for each line c of `item`."""
    return cast(Tensor, _PairScores.apply(users, items, user, item))  # type: ignore[no-untyped-call]


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        return (chunked_scores if tensors[0].is_cuda else _compiled_scores)(*tensors)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        gradients = chunked_gradients if slopes[0].is_cuda else _compiled_gradients
        return *gradients(slopes[0].contiguous(), *ctx.saved_tensors), None, None


def chunked_scores(users: Tensor, items: Tensor, user: Tensor, item: Tensor) -> Tensor:
    parts = _chunks(user, users.shape[1])
    return torch.cat([(users[user[p]] * items[item[:, p]]).sum(-1) for p in parts], dim=1)


def chunked_gradients(
    slope: Tensor, users: Tensor, items: Tensor, user: Tensor, item: Tensor
) -> tuple[Tensor, Tensor]:
    of_users, of_items = torch.zeros_like(users), torch.zeros_like(items)
    for part in _chunks(user, users.shape[1]):
        pull = slope[:, part, None]
        of_users.index_add_(0, user[part], (pull * items[item[:, part]]).sum(0))
        of_items.index_add_(0, item[:, part].flatten(), (pull * users[user[part]]).flatten(0, 1))
    return of_users, of_items


def _chunks(user: Tensor, width: int) -> list[slice]:
    length = _GPU_CHUNK // width
    return [slice(start, start + length) for start in range(0, len(user) or 1, length)]


def _compiled_scores(*tensors: Tensor) -> Tensor:
    users, items, user, item = (tensor.detach().numpy() for tensor in tensors)
    scores = np.empty(item.shape, np.float32)
    in_blocks(
        lambda start, stop: _dots(users, items, user, item, scores, start, stop),
        len(user),
        max(math.ceil(len(user) / cpu_count()), _WORK_FOR_A_THREAD // users.shape[1]),
    )
    return torch.from_numpy(scores)


def _compiled_gradients(*tensors: Tensor) -> tuple[Tensor, Tensor]:
    """Each row is summed by one thread, in the pairs' order, so threads never change the result."""
    slope, users, items, user, item = (tensor.detach().numpy() for tensor in tensors)
    of_users, of_items = np.empty_like(users), np.empty_like(items)
    parts = math.ceil(cpu_count() / 2)

    def work(start: int, stop: int) -> None:
        for task in range(start, stop):
            side, part = divmod(task, parts)
            add, source, target = ((_pull, items, of_users), (_push, users, of_items))[side]
            first, last = len(target) * part // parts, len(target) * (part + 1) // parts
            add(slope, source, user, item, target, first, last)

    small = len(user) * users.shape[1] < _WORK_FOR_A_THREAD
    in_blocks(work, 2 * parts, 2 * parts if small else 1)
    return torch.from_numpy(of_users), torch.from_numpy(of_items)


@kernel
def _dots(
    users: Floats, items: Floats, user: Rows, item: Rows, scores: Floats, start: int, stop: int
) -> None:
    for pair in range(start, stop):
        left = np.uint32(user[pair])
        for line in range(len(item)):
            right, dot = np.uint32(item[line, pair]), np.float32(0)
            for axis in range(users.shape[1]):
                dot += users[left, axis] * items[right, axis]
            scores[line, pair] = dot


@kernel
def _pull(
    slope: Floats, items: Floats, user: Rows, item: Rows, of_users: Floats, first: int, last: int
) -> None:
    of_users[first:last] = 0
    for pair in range(len(user)):
        target = np.uint32(user[pair])
        if first <= target < last:
            for line in range(len(item)):
                source, factor = np.uint32(item[line, pair]), slope[line, pair]
                for axis in range(items.shape[1]):
                    of_users[target, axis] += factor * items[source, axis]


@kernel
def _push(
    slope: Floats, users: Floats, user: Rows, item: Rows, of_items: Floats, first: int, last: int
) -> None:
    of_items[first:last] = 0
    for pair in range(len(user)):
        source = np.uint32(user[pair])
        for line in range(len(item)):
            target, factor = np.uint32(item[line, pair]), slope[line, pair]
            if first <= target < last:
                for axis in range(users.shape[1]):
                    of_items[target, axis] += factor * users[source, axis]
