"""The sparse item-item matrices.

For *neighbours*, each item is regressed on the items most often liked with it. *Followers* count
what is liked soon after what.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from fairtail.arrays import Counts, Doubles, Floats, Rows
from fairtail.compute import kernel, kernel_in_place
from fairtail.data.clock import DAY
from fairtail.data.events import NO_TIME
from fairtail.data.interactions import Interactions
from fairtail.model import Links
from fairtail.training.distributed import in_shared_blocks

Sparse = tuple[Counts, Rows, Floats]

_LIKES_PER_USER = 1000  # A user costs the square of this.
_OVERLAPS_PER_NEIGHBOUR = 6
_MOST_OVERLAPS = 60_000_000
_SWEEPS = 6
_BLOCK, _MOST_BLOCKS = 256, 256
_WINDOW = 10
_BY_DISTANCE = 0.8 ** (np.arange(_WINDOW + 1) - 1.0)
_BACKWARDS = 0.4


class NeighbourSolver:
    """Several ridges cost little more than one, since most of the work is to gather overlaps."""

    def __init__(self, train: Interactions, count: int) -> None:
        likes = _recent_likes(train)
        self._count, self._items = count, likes.shape[1]
        self._mass = np.bincount(likes.indices, likes.data, self._items).astype(np.float32)
        # More than `count`, since a regression needs the overlaps among an item's neighbours too.
        kept = max(count, min(count * _OVERLAPS_PER_NEIGHBOUR, _MOST_OVERLAPS // self._items))
        closeness = np.reciprocal(np.sqrt(self._mass.clip(1e-9)))
        sides = Links.of(likes.T.tocsr()), Links.of(likes), closeness
        self._overlaps = _by_blocks(partial(_overlaps, *sides, kept, count), self._items)

    def solve(self, ridges: Sequence[float]) -> list[Links]:
        mass, ridge = self._mass, np.array(ridges, np.float32)[:, None]
        diagonals = mass + ridge * np.sqrt(mass * mass.mean()) + 0.1 * mass.mean()
        starts, sources, weights = _by_blocks(
            partial(_regress, self._overlaps, diagonals, self._count), self._items
        )
        shape, solved = (self._items, self._items), []
        for column in weights.T:
            by_source = csc_array((column, sources, starts), shape).tocsr()
            by_source.eliminate_zeros()
            solved.append(Links.of(by_source))
        return solved


def find_followers(train: Interactions, count: int, seed: int) -> Links:
    """Pairs of likes within ten of each other, by their distance and how recent they are."""
    user, item = train.user[train.liked], train.item[train.liked]
    time = train.pairs["liked_at"][train.liked]
    # Likes of one instant are stored by item, which would tie each to the next ids alone.
    order = np.lexsort((np.random.default_rng(seed).random(len(user)), time, user))
    item, age = item[order], (train.now - time[order].astype(np.float64)) / DAY
    dated_ages = age[time[order] != NO_TIME]
    half_life = max(np.quantile(dated_ages, 0.7), 1) if len(dated_ages) else 1
    age = age.clip(max=dated_ages.max(initial=0))
    sequence = _Sequence(user, item, age, np.exp2(-age / half_life).astype(np.float32))
    places = Links.of(
        csr_array((sequence.worth, (item, np.arange(len(item)))), (train.shape[1], len(item)))
    )
    mass = _follower_mass(sequence, train.shape[1])
    mass += 0.3 * mass.sum() / max(np.count_nonzero(mass), 1) + 1e-9
    return _by_blocks(
        partial(_followers, sequence, places, mass**-0.6, mass**-0.4, count), len(mass)
    )


class _Sequence(NamedTuple):
    """Every like, by user and then by time."""

    user: Rows
    item: Rows
    age: Doubles  # In days.
    worth: Floats


def _by_blocks(work: Callable[[int, int], Sparse], items: int) -> Links:
    """`work` gives the length of each line in place of its start."""
    # Each block sets up arrays over all the items, so their number must not grow with those.
    blocks = in_shared_blocks(work, items, max(_BLOCK, items // _MOST_BLOCKS))
    lengths, columns, values = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    return Links(np.concatenate([[0], np.cumsum(lengths)]), columns, values)


def _recent_likes(train: Interactions) -> csr_array:
    """Each user counts 1 / sqrt(their likes) in an overlap."""
    users, items = train.user[train.liked], train.item[train.liked]
    recent = train.likes.indptr[users + 1] - np.arange(len(users)) <= _LIKES_PER_USER
    shares = np.diff(train.likes.indptr).clip(1, _LIKES_PER_USER).astype(np.float32) ** -0.5
    return csr_array((shares[users[recent]], (users[recent], items[recent])), train.shape)


@kernel
def _overlaps(
    by_item: Links,
    by_user: Links,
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


@kernel_in_place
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


@kernel_in_place
def _move_above(keys: Floats, rows: Rows, low: int, high: int, bar: np.float32) -> int:
    edge = np.uint64(low)
    for at in range(np.uint64(low), np.uint64(high)):
        key, row = keys[at], rows[at]
        keys[at], rows[at] = keys[edge], rows[edge]
        keys[edge], rows[edge] = key, row
        edge += np.uint64(key > bar)
    return int(np.int64(edge))


@kernel
def _regress(overlaps: Links, diagonals: Floats, count: int, start: int, stop: int) -> Sparse:
    """Non-negative ridge regression of each item on its closest, by coordinate descent.

    The values have a column for each line of `diagonals`.
    """
    (starts, others, overlap), (ridges, items) = overlaps, diagonals.shape
    place = np.full(items, count, np.uint16)  # The spare last column takes all the rest.
    gram = np.zeros((count, count + 1), np.float32)
    lengths = np.zeros(stop - start, np.int64)
    columns = np.empty((stop - start) * count, np.int32)
    values = np.empty((len(columns), ridges), np.float32)
    beta = np.zeros((ridges, count), np.float32)
    end = 0
    for item in range(start, stop):
        first, size = starts[item], min(count, starts[item + 1] - starts[item])
        near = others[first : first + size]
        for at in range(size):
            place[near[at]], beta[:, at] = at, 0
        for at in range(size):
            gram[at, :] = 0
            for link in range(np.uint64(starts[near[at]]), np.uint64(starts[near[at] + 1])):
                gram[at, place[np.uint32(others[link])]] = overlap[link]
            for other in range(at):
                gram[at, other] = gram[other, at] = max(gram[at, other], gram[other, at])
        for _ in range(_SWEEPS):
            for at in range(size):
                for ridge in range(ridges):
                    rest = np.float32(0)
                    for other in range(size):
                        rest += gram[at, other] * beta[ridge, other]
                    step = (overlap[first + at] - rest) / diagonals[ridge, near[at]]
                    beta[ridge, at] = max(step, 0)
        for at in range(size):
            place[near[at]], columns[end], used = count, near[at], False
            for ridge in range(ridges):
                values[end, ridge] = beta[ridge, at]
                used |= beta[ridge, at] > 0
            end += used
            lengths[item - start] += used
    return lengths, columns[:end].copy(), values[:end].copy()


@kernel
def _pull(distance: int, days_later: float, worth: float) -> float:
    """How strongly one like leads to another that is so many likes and days away."""
    soon = 0.25 + 0.75 / (1 + abs(days_later))
    return float(_BY_DISTANCE[abs(distance)] * soon * worth * (_BACKWARDS if days_later < 0 else 1))


@kernel
def _follower_mass(sequence: _Sequence, items: int) -> Floats:
    (user, item, age, worth), mass = sequence, np.zeros(items, np.float32)
    for at in range(len(user)):
        for other in range(max(at - _WINDOW, 0), min(at + _WINDOW + 1, len(user))):
            if user[other] == user[at] and other != at:
                mass[item[at]] += _pull(other - at, age[at] - age[other], worth[max(at, other)])
    return mass


@kernel
def _followers(
    sequence: _Sequence,
    places: Links,
    from_scale: Floats,
    to_scale: Floats,
    count: int,
    start: int,
    stop: int,
) -> Sparse:
    (user, item, age, worth), pulls = sequence, np.zeros(len(to_scale), np.float32)
    touched, keys = np.empty(len(pulls) + 1, np.int32), np.empty(len(pulls), np.float32)
    lengths = np.zeros(stop - start, np.int64)
    columns = np.empty((stop - start) * count, np.int32)
    values, end = np.empty(len(columns), np.float32), 0
    for row in range(start, stop):
        found = 0
        for at in places.target[places.starts[row] : places.starts[row + 1]]:
            for other in range(max(at - _WINDOW, 0), min(at + _WINDOW + 1, len(user))):
                if user[other] == user[at] and other != at:
                    touched[found] = item[other]
                    found += pulls[item[other]] == 0
                    pull = _pull(other - at, age[at] - age[other], worth[max(at, other)])
                    pulls[item[other]] += pull + 1e-12
        for place in range(found):
            follower = touched[place]
            keys[place], pulls[follower] = pulls[follower] * from_scale[row] * to_scale[follower], 0
        _largest_first(keys, touched, found, count)
        length = lengths[row - start] = min(found, count)
        for place in range(length):
            columns[end + place], values[end + place] = touched[place], keys[place]
        end += length
    return lengths, columns[:end].copy(), values[:end].copy()
