"""Counts by item key, packed into three or four bytes for each item that has any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairtail.arrays import Counts, Rows

_TYPES = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}


class Tally(NamedTuple):
    """`packed` holds two byte widths, the gaps between the sorted keys, then the counts."""

    packed: bytes
    lists: int = 0
    fallbacks: int = 0


def pack_keys(keys: Rows) -> bytes:
    """Count each key once for each time that it occurs."""
    return _pack(*np.unique(keys, return_counts=True))


def unpack(packed: bytes) -> tuple[Counts, Counts]:
    """The keys, in order, and their counts."""
    gap_width, count_width = packed[:2]
    length = (len(packed) - 2) // (gap_width + count_width)
    gaps = np.frombuffer(packed, _TYPES[gap_width], length, 2)
    counts = np.frombuffer(packed, _TYPES[count_width], length, 2 + gaps.nbytes)
    return gaps.astype(np.int64).cumsum(), counts.astype(np.int64)


def merge(tallies: Sequence[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    packed, lists, fallbacks = zip(*tallies, strict=True)
    keys, counts = map(np.concatenate, zip(*map(unpack, packed), strict=True))
    order = np.argsort(keys, kind="stable")  # Quick on runs that are sorted already.
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    merged = _pack(keys[order[first]], np.add.reduceat(counts[order], first))
    return Tally(merged, sum(lists), sum(fallbacks))


def _pack(keys: Counts | Rows, counts: Counts) -> bytes:
    columns = np.diff(keys, prepend=0), counts
    widths = [np.min_scalar_type(column.max(initial=0)).itemsize for column in columns]
    packed = (c.astype(_TYPES[width]).tobytes() for c, width in zip(columns, widths, strict=True))
    return bytes(widths) + b"".join(packed)
