"""The sparse item-item matrix: each item is regressed on the items most often liked with it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csc_array, csr_array

from fairtail.arrays import Counts, Floats, Rows
from fairtail.compute import kernel
from fairtail.data.interactions import Interactions
from fairtail.model import Neighbours
from fairtail.training.ranks import in_shared_blocks

Sparse = tuple[Counts, Rows, Floats]

_LIKES_PER_USER = 1000  # A user costs the square of this.
_OVERLAPS_PER_NEIGHBOUR = 6
_MOST_OVERLAPS = 60_000_000
_SWEEPS = 6
_BLOCK = 256


class NeighbourSolver:
    """Counts overlaps once, so that several ridges can be tried."""

    def __init__(self, train: Interactions, count: int) -> None:
        likes = _recent_likes(train)
        self._count, self._items = count, likes.shape[1]
        self._mass = np.bincount(likes.indices, likes.data, self._items).astype(np.float32)
        # More than `count`, since a regression needs the overlaps among an item's neighbours too.
        kept = max(count, min(count * _OVERLAPS_PER_NEIGHBOUR, _MOST_OVERLAPS // self._items))
        sides = _parts(likes.T.tocsr()), _parts(likes), 1 / np.sqrt(self._mass.clip(1e-9))
        self._overlaps = self._by_blocks(partial(_overlaps, *sides, kept, count))

    def solve(self, ridge: float) -> Neighbours:
        mass = self._mass
        diagonal = mass + ridge * np.sqrt(mass * mass.mean()) + 0.1 * mass.mean()
        solved = self._by_blocks(partial(_regress, self._overlaps, diagonal, self._count))
        by_target = csc_array(solved[::-1], (self._items, self._items))
        return Neighbours(*_parts(by_target.tocsr()))

    def _by_blocks(self, work: Callable[[int, int], Sparse]) -> Sparse:
        blocks = in_shared_blocks(work, self._items, _BLOCK)
        lengths, columns, values = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        return np.concatenate([[0], np.cumsum(lengths)]), columns, values


def _recent_likes(train: Interactions) -> csr_array:
    """Each user counts 1 / sqrt(their likes) in an overlap."""
    users, items = train.user[train.liked], train.pairs.item[train.liked]
    recent = train.likes.indptr[users + 1] - np.arange(len(users)) <= _LIKES_PER_USER
    shares = np.diff(train.likes.indptr).clip(1, _LIKES_PER_USER).astype(np.float32) ** -0.5
    return csr_array((shares[users[recent]], (users[recent], items[recent])), train.shape)


def _parts(matrix: csr_array) -> Sparse:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data


@kernel
def _overlaps(
    by_item: Sparse,
    by_user: Sparse,
    closeness: Floats,
    kept: int,
    count: int,
    start: int,
    stop: int,
) -> Sparse:
    """Each item's overlap with its `kept` closest items by cosine, the `count` closest first."""
    overlap = np.zeros(len(closeness), np.float32)
    touched, keys = np.empty(len(closeness) + 1, np.int32), np.empty(len(closeness), np.float32)
    lengths = np.zeros(stop - start, np.int64)
    columns = np.empty((stop - start) * kept, np.int32)
    values = np.empty(len(columns), np.float32)
    end = 0
    for item in range(start, stop):
        found, overlap[item] = 0, 1
        for like in range(by_item[0][item], by_item[0][item + 1]):
            user, share = by_item[1][like], by_item[2][like]
            for link in range(np.uint64(by_user[0][user]), np.uint64(by_user[0][user + 1])):
                other = np.uint32(by_user[1][link])
                touched[found] = other
                found += overlap[other] == 0
                overlap[other] += share
        for at in range(found):
            keys[at] = overlap[touched[at]] * closeness[touched[at]]
        length = min(found, kept)
        _largest_first(keys, touched, found, kept)
        _largest_first(keys, touched, length, count)
        for at in range(length):
            columns[end + at], values[end + at] = touched[at], overlap[touched[at]]
        lengths[item - start], end, overlap[item] = length, end + length, 0
        for at in range(found):
            overlap[touched[at]] = 0
    return lengths, columns[:end].copy(), values[:end].copy()


@kernel
def _largest_first(keys: Floats, rows: Rows, length: int, count: int) -> None:
    """Move the `count` largest of the first `length` keys to the front, with their rows."""
    low, high = 0, length
    while low < count < high:
        pivot = keys[(low + high) // 2]
        above = _move_above(keys, rows, low, high, pivot)
        if above >= count:
            high = above
        else:
            low = _move_above(keys, rows, above, high, np.nextafter(pivot, np.float32(-np.inf)))


@kernel
def _move_above(keys: Floats, rows: Rows, low: int, high: int, bar: np.float32) -> int:
    edge = np.uint64(low)
    for at in range(np.uint64(low), np.uint64(high)):
        key, row = keys[at], rows[at]
        keys[at], rows[at] = keys[edge], rows[edge]
        keys[edge], rows[edge] = key, row
        edge += np.uint64(key > bar)
    return int(np.int64(edge))


@kernel
def _regress(overlaps: Sparse, diagonal: Floats, count: int, start: int, stop: int) -> Sparse:
    """Non-negative ridge regression of each item on its closest, by coordinate descent."""
    starts, others, overlap = overlaps
    place = np.full(len(diagonal), count, np.uint16)  # The spare last column takes all the rest.
    gram = np.zeros((count, count + 1), np.float32)
    lengths = np.zeros(stop - start, np.int64)
    columns = np.empty((stop - start) * count, np.int32)
    values = np.empty(len(columns), np.float32)
    beta = np.zeros(count, np.float32)
    end = 0
    for item in range(start, stop):
        first, size = starts[item], min(count, starts[item + 1] - starts[item])
        near = others[first : first + size]
        for at in range(size):
            place[near[at]], beta[at] = at, 0
        for at in range(size):
            gram[at, :] = 0
            for link in range(np.uint64(starts[near[at]]), np.uint64(starts[near[at] + 1])):
                gram[at, place[np.uint32(others[link])]] = overlap[link]
            for other in range(at):
                gram[at, other] = gram[other, at] = max(gram[at, other], gram[other, at])
        for _ in range(_SWEEPS):
            for at in range(size):
                rest = np.float32(0)
                for other in range(size):
                    rest += gram[at, other] * beta[other]
                beta[at] = max((overlap[first + at] - rest) / diagonal[near[at]], 0)
        for at in range(size):
            place[near[at]] = count
            if beta[at] > 0:
                columns[end], values[end] = near[at], beta[at]
                end += 1
                lengths[item - start] += 1
    return lengths, columns[:end].copy(), values[:end].copy()
