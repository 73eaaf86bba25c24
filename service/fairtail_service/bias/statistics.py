"""Whether two groups of users differ, by a test that stays valid however often it is read.

Every figure is a ratio of two sums, such as clicks over impressions. Users are hashed into buckets,
and the ratio's variance is taken across buckets (the delta method). So the user is the unit, and
one who clicks a great deal does not pass for many.

The test is the mixture sequential probability ratio test, with a normal mixture (Robbins, 1970).
Its intervals are a confidence sequence: they hold at all looks together.
"""

import math
import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from fairtail.arrays import Doubles
from fairtail.metrics.bias import ratio

BUCKETS = 127  # A prime, so that a shop's own split by the same hash leaves none empty.
ERROR_RATE = 0.05
SMALLEST_CHANGE = 0.05  # Traffic is not asked for to find less.
_LIKELY_CHANGE = 0.2  # The mixture's standard deviation. It bears on power, not on validity.
_FEWEST_BUCKETS = 20  # With fewer, a variance is itself too uncertain.
_LEAST_NOISE = 1e-4  # Relative. Users who all get one list show no variance at all.
_SPLIT_ERROR_RATE = 0.001
_SPLIT_PRIOR = 50  # Users in each arm.


class Comparison(BaseModel):
    """One figure against the baseline's. Changes are relative: 0.1 is a tenth more."""

    change: float | None = None
    low: float | None = Field(None, description="Null until the data bounds the change.")
    high: float | None = None
    verdict: Literal["higher", "lower"] | None = None
    traffic_needed: float | None = Field(
        None,
        description="The further traffic that a verdict needs, as a multiple of that so far, if "
        "the true change is the one seen or 5%, whichever is larger.",
    )


class Ratio(NamedTuple):
    """The two sums of a figure, by bucket."""

    numerator: Doubles
    denominator: Doubles

    @property
    def value(self) -> float | None:
        return ratio(self.numerator.sum(), self.denominator.sum())

    @property
    def buckets(self) -> int:
        return int(np.count_nonzero(self.denominator))

    @property
    def variance(self) -> float:
        """
        >>> Ratio(np.array([1.0, 3.0]), np.array([1.0, 1.0])).variance
        1.0
        """
        residuals = self.numerator - (self.value or 0) * self.denominator
        unbiased = self.buckets / (self.buckets - 1)
        return float(unbiased * (residuals @ residuals) / self.denominator.sum() ** 2)


def bucket_of(user_id: str) -> int:
    return zlib.crc32(user_id.encode()) % BUCKETS


def compare(baseline: Ratio, other: Ratio, tests: int = 1) -> Comparison:
    """`tests` is the number of comparisons that share the error rate (Bonferroni)."""
    before, after = baseline.value, other.value
    if before is None or after is None:
        return Comparison()
    change = after / before - 1 if before > 0 else None
    active = np.count_nonzero(baseline.numerator) + np.count_nonzero(other.numerator)
    size = (abs(before) + abs(after)) / 2
    if min(baseline.buckets, other.buckets, int(active)) < _FEWEST_BUCKETS or not size:
        return Comparison(change=change)

    variances = [max(each.variance, (_LEAST_NOISE * size) ** 2) for each in (baseline, other)]
    gap, variance = (after - before) / size, sum(variances) / size**2
    error_rate = ERROR_RATE / tests
    margin = _margin(variance, error_rate)
    low, high = _fieller(before, after, *(each * margin**2 / variance for each in variances))
    if abs(gap) > margin:
        verdict: Literal["higher", "lower"] = "higher" if gap > 0 else "lower"
        return Comparison(change=change, low=low, high=high, verdict=verdict, traffic_needed=0)
    needed = _traffic_needed(variance, max(abs(gap), SMALLEST_CHANGE), error_rate)
    return Comparison(change=change, low=low, high=high, traffic_needed=needed)


def split_is_off(users: Sequence[int]) -> bool:
    """Whether arms that should be equal differ in size by more than chance allows.

    The Bayes factor of a Dirichlet mixture against equal shares is a martingale, so this too can be
    read at any time.

    >>> split_is_off([5050, 4950]), split_is_off([5400, 4600]), split_is_off([0, 0])
    (False, True, False)
    """
    arms, total = len(users), sum(users)
    mixture = math.lgamma(arms * _SPLIT_PRIOR) - math.lgamma(arms * _SPLIT_PRIOR + total)
    mixture += sum(math.lgamma(_SPLIT_PRIOR + each) - math.lgamma(_SPLIT_PRIOR) for each in users)
    return mixture + total * math.log(arms) > -math.log(_SPLIT_ERROR_RATE)


def _margin(variance: float, error_rate: float) -> float:
    """The gap at which the likelihood ratio reaches 1 / error_rate. A single look would take 1.96
    standard errors, and this takes about 3.

    >>> round(_margin(0.05**2, 0.05) / 0.05, 2)
    3.06
    """
    growth = 1 + _LIKELY_CHANGE**2 / variance
    return math.sqrt(variance * growth / (growth - 1) * math.log(growth / error_rate**2))


def _fieller(
    before: float, after: float, slack_before: float, slack_after: float
) -> tuple[float | None, float | None]:
    """The changes r - 1 for which (after - r before)² is within slack_after + r² slack_before.

    >>> _fieller(10, 20, 0, 25), _fieller(10, 20, 100, 25)
    ((0.5, 1.5), (None, None))
    """
    curvature = before**2 - slack_before
    if before <= 0 or curvature <= 0:
        return None, None
    reach = math.sqrt(slack_before * after**2 + slack_after * curvature)
    return (before * after - reach) / curvature - 1, (before * after + reach) / curvature - 1


def _traffic_needed(variance: float, gap: float, error_rate: float) -> float:
    """Variance falls in proportion to traffic."""
    multiple = 1.0
    while _margin(variance / multiple, error_rate) > gap:
        multiple *= 1.02
    return multiple - 1
