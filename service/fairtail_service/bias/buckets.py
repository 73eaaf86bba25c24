"""Live counts by bucket of users, from which two sets of lists can be compared."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Self

import numpy as np

from fairtail.arrays import Counts, Doubles, Flags
from fairtail_service.bias.cells import MONEY_UNIT, Tally, pack_sums, unpack
from fairtail_service.bias.counts import Entry
from fairtail_service.bias.statistics import BUCKETS, Ratio


class Count(IntEnum):
    """These numbers are stored. Tallies hold nothing negative, so refunds are kept apart."""

    LISTS = 0
    IMPRESSIONS = 1
    TAIL_IMPRESSIONS = 2
    WINS = 3
    TAIL_WINS = 4
    SALES = 5
    REFUNDS = 6


def bucket_tally(*counted: tuple[Count, Counts, Counts | Flags | int]) -> Tally:
    """From what is counted, the buckets, and the amount for each."""
    keys = [count * BUCKETS + buckets for count, buckets, _ in counted]
    amounts = [np.broadcast_to(amount, len(buckets)) for _, buckets, amount in counted]
    return Tally(pack_sums(np.concatenate(keys), np.concatenate(amounts, dtype=np.int64)))


class Buckets:
    def __init__(self, sums: Doubles) -> None:
        self._sums = sums  # (count, bucket)

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        sums = np.zeros(len(Count) * BUCKETS)
        for cell, tally in entries:
            if cell.kind == "buckets":
                keys, amounts = unpack(tally.packed)
                sums[keys] += amounts
        return cls(sums.reshape(-1, BUCKETS))

    def ratio(self, numerator: Count, denominator: Count) -> Ratio:
        return Ratio(self._sums[numerator], self._sums[denominator])

    def revenue_per_list(self) -> Ratio:
        net = self._sums[Count.SALES] - self._sums[Count.REFUNDS]
        return Ratio(net / MONEY_UNIT, self._sums[Count.LISTS])
