"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008)."""

import numpy as np
from scipy.sparse import csr_array

from fairtail.arrays import Counts, Floats, Rows
from fairtail.compute import in_blocks, kernel, kernel_in_place
from fairtail.data.interactions import density
from fairtail.model import Embeddings

_BLOCK = 1024
_SOLVER_STEPS = 2


def rule_of_thumb(likes: csr_array) -> tuple[float, float]:
    """`l2` and `confidence` to start from: the sparser the data, the more a like must count.

    The numbers are fitted to validation results on six public data sets.
    """
    confidence = float(np.clip(2 * density(likes) ** -0.48, 1, 200))
    per_row = likes.nnz / np.sqrt(likes.shape[0] * likes.shape[1])
    return float(2.2 * confidence**0.45 * per_row**0.62), confidence


def fit_als(
    likes: csr_array, width: int, l2: float, confidence: float, sweeps: int, seed: int
) -> Embeddings:
    """A like of strength s weighs `1 + confidence * s`, and every other cell 1."""
    rng = np.random.default_rng(seed)
    users = np.zeros((likes.shape[0], width), np.float32)
    items = rng.standard_normal((likes.shape[1], width), np.float32) * np.float32(0.01)
    by_user = likes * np.float32(confidence)
    by_item = by_user.T.tocsr()
    for _ in range(sweeps):
        _solve_side(users, items, by_user, l2)
        _solve_side(items, users, by_item, l2)
    return Embeddings(users, items, np.zeros(len(items), np.float32))


def _solve_side(moving: Floats, fixed: Floats, extra: csr_array, l2: float) -> None:
    # Turning both sides alike changes no score. On these axes the part of the system that all rows
    # share is diagonal, so a solver step costs only a pass over the row's likes.
    grams = in_blocks(lambda start, stop: fixed[start:stop].T @ fixed[start:stop], len(fixed), 8192)
    spread, axes = np.linalg.eigh(np.sum(grams, axis=0))
    diagonal = (spread.clip(0) + l2 + 1e-6).astype(np.float32)
    starts, columns = extra.indptr.astype(np.int64), extra.indices.astype(np.int32, copy=False)

    def turn(start: int, stop: int) -> None:
        fixed[start:stop] = fixed[start:stop] @ axes

    def solve(start: int, stop: int) -> None:
        block = moving[start:stop] @ axes
        _solve_rows(block, fixed, diagonal, starts[start : stop + 1], columns, extra.data)
        moving[start:stop] = block

    in_blocks(turn, len(fixed), _BLOCK)
    in_blocks(solve, len(moving), min(_BLOCK, len(moving) // 16 + 1))


@kernel
def _solve_rows(
    moving: Floats, fixed: Floats, diagonal: Floats, starts: Counts, columns: Rows, extra: Floats
) -> None:
    """A few steps of conjugate gradients on each row, preconditioned by the diagonal."""
    width, one, zero = len(diagonal), np.float32(1), np.float32(0)
    residual, direction = np.zeros(width, np.float32), np.zeros(width, np.float32)
    product = np.zeros(width, np.float32)
    inverse = np.empty(width, np.float32)
    for row in range(len(moving)):
        vector, first, last = moving[row], starts[row], starts[row + 1]
        for axis in range(width):
            residual[axis] = -diagonal[axis] * vector[axis]
            inverse[axis] = one / diagonal[axis]
        for link in range(first, last):
            other = fixed[columns[link]]
            _add(residual, one + extra[link] * (one - _dot(other, vector)), other)
        previous = np.float32(np.inf)
        for _ in range(_SOLVER_STEPS):
            size = zero
            for axis in range(width):
                size += residual[axis] * residual[axis] * inverse[axis]
            if size < 1e-12:
                break
            for axis in range(width):
                direction[axis] = residual[axis] * inverse[axis] + size / previous * direction[axis]
                product[axis] = diagonal[axis] * direction[axis]
            for link in range(first, last):
                other = fixed[columns[link]]
                _add(product, extra[link] * _dot(other, direction), other)
            step = size / _dot(direction, product)
            _add(vector, step, direction)
            _add(residual, -step, product)
            previous = size


@kernel_in_place
def _dot(left: Floats, right: Floats) -> np.float32:
    total = np.float32(0)
    for axis in range(len(left)):
        total += left[axis] * right[axis]
    return total


@kernel_in_place
def _add(total: Floats, factor: np.float32, term: Floats) -> None:
    for axis in range(len(total)):
        total[axis] += factor * term[axis]
