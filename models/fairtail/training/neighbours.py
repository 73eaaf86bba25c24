"""The sparse item-item matrix: each item is regressed on the items most often liked with it."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from fairtail.arrays import Counts, Floats, Rows
from fairtail.compute import in_blocks, kernel
from fairtail.data.interactions import Interactions
from fairtail.model import Neighbours

Sparse = tuple[Counts, Rows, Floats]

_LIKES_PER_USER = 1000  # A user costs the square of this.
_OVERLAPS_PER_ITEM = 600
_OVERLAPS = 60_000_000
_BLOCK = 256


def fit_neighbours(
    train: Interactions, count: int, sweeps: int, ridge=3.0, tilt=0.2, up=0.5, keep=None
) -> Neighbours:
    likes = _recent_likes(train, up)
    items = likes.shape[1]
    mass = np.bincount(likes.indices, likes.data**2, items).astype(np.float32)
    kept = keep or (max(count, min(_OVERLAPS_PER_ITEM, _OVERLAPS // items)) if sweeps else count)
    by_user, by_item = _parts(likes), _parts(likes.T.tocsr())
    closeness = 1 / np.sqrt(mass.clip(1e-9))
    blocks = in_blocks(
        lambda start, stop: _overlaps(by_item, by_user, closeness, start, stop, kept, count),
        items,
        _BLOCK,
    )
    overlaps = _stack(blocks)
    diagonal = mass + ridge * np.sqrt(mass * mass.mean()) + 0.1 * mass.mean()
    blocks = in_blocks(
        lambda start, stop: _regress(overlaps, diagonal, start, stop, count, sweeps), items, _BLOCK
    )
    starts, source, weight = _stack(blocks)
    lean = train.popularity.clip(1).astype(np.float32) ** np.float32(tilt)
    weight *= lean[source] / np.repeat(lean, np.diff(starts))
    return Neighbours(*_parts(csc_array((weight, source, starts), (items, items)).tocsr()))


def _recent_likes(train: Interactions, up) -> csr_array:
    """Each user's row is weighted so that their overlaps count 1 / sqrt(their likes)."""
    users, items = train.user[train.liked], train.pairs.item[train.liked]
    counts = np.diff(train.likes.indptr)
    recent = train.likes.indptr[users + 1] - np.arange(len(users)) <= _LIKES_PER_USER
    weights = counts.clip(1, _LIKES_PER_USER).astype(np.float32)[users[recent]] ** (-up / 2)
    return csr_array((weights, (users[recent], items[recent])), train.shape)


def _parts(matrix: csr_array) -> Sparse:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data


def _stack(blocks: list[Sparse]) -> Sparse:
    lengths, columns, values = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    return np.concatenate([[0], np.cumsum(lengths)]), columns, values


@kernel
def _overlaps(
    by_item: Sparse,
    by_user: Sparse,
    closeness: Floats,
    start: int,
    stop: int,
    kept: int,
    count: int,
) -> Sparse:
    """Each item's `kept` closest items by cosine, with their overlaps; the `count` closest first."""
    overlap = np.zeros(len(closeness), np.float32)
    touched, keys = np.empty(len(closeness) + 1, np.int32), np.empty(len(closeness), np.float32)
    lengths = np.zeros(stop - start, np.int64)
    columns = np.empty((stop - start) * kept, np.int32)
    values = np.empty(len(columns), np.float32)
    end = 0
    for item in range(start, stop):
        found, overlap[item] = 0, 1
        for like in range(by_item[0][item], by_item[0][item + 1]):
            user, share = by_item[1][like], by_item[2][like] ** 2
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
    return np.int64(edge)


@kernel
def _regress(
    overlaps: Sparse, diagonal: Floats, start: int, stop: int, count: int, sweeps: int
) -> Sparse:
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
            place[near[at]] = at
            beta[at] = 0 if sweeps else overlap[first + at] / diagonal[near[at]]
        for at in range(size if sweeps else 0):
            gram[at, :] = 0
            for link in range(np.uint64(starts[near[at]]), np.uint64(starts[near[at] + 1])):
                gram[at, place[np.uint32(others[link])]] = overlap[link]
            for other in range(at):
                gram[at, other] = gram[other, at] = max(gram[at, other], gram[other, at])
        for _ in range(sweeps):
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
