"""Whether a newly trained model may replace the live one.

Only stored figures are compared. The live model has trained on the candidate's holdout, so to
score it there would flatter it.
"""

import math
from typing import NamedTuple

from fairtail.report import Figures, Report

_STANDARD_ERRORS = 2


class _Estimate(NamedTuple):
    value: float
    error: float


def objection(candidate: Report, live: Report, tolerance: float) -> str | None:
    """Why the candidate is clearly worse, or None if it may go live."""
    new, old = candidate.validation, live.validation
    if new is None:
        return old and "There is too little data left to validate it, unlike the live model."
    if old is None or not _same_task(candidate, live):
        # The live figures answer another question, but the most-popular list is still a yardstick.
        bar = min(_lift(old).value, 1.0) if old else 1.0
        if _clearly_below(_lift(new), _Estimate(bar, 0.0), tolerance):
            return (
                f"It is less accurate than the most-popular list: NDCG {new.ndcg:.3f} against "
                f"{new.popular_ndcg:.3f}."
            )
        return None
    if _clearly_below(_lift(new), _lift(old), tolerance):
        return (
            f"It is less accurate than the live model: its NDCG is {_lift(new).value:.2f} times "
            f"the most-popular list's, against {_lift(old).value:.2f} times."
        )
    # DI is defined by gamma.
    return _more_biased(new, old, tolerance) if candidate.gamma == live.gamma else None


def _same_task(candidate: Report, live: Report) -> bool:
    """Whether both were asked for lists of one length, and counted the same events as likes."""

    def task(report: Report) -> tuple[object, ...]:
        k = report.validation and report.validation.k
        return k, report.data.min_rating, report.settings.type_weights, report.settings.seen_types

    return task(candidate) == task(live)


def _lift(figures: Figures) -> _Estimate:
    """NDCG over the most-popular list's, which cancels how hard the holdout happened to be."""
    if not figures.popular_ndcg:
        return _Estimate(1.0, math.inf)
    lift = figures.ndcg / figures.popular_ndcg
    # Hits are rare counts, so the popular list's variance is about ours over the lift.
    return _Estimate(lift, figures.ndcg_error / figures.popular_ndcg * math.sqrt(1 + lift))


def _more_biased(new: Figures, old: Figures, tolerance: float) -> str | None:
    if not (new.di and new.di_floor and old.di and old.di_floor):
        return None
    # More data lowers the floor, and less data raises DI. Only bias raises both of these.
    pairs = (new.di / new.di_floor, old.di / old.di_floor), (new.di, old.di)
    if all(_clearly_below(_counted(was, old), _counted(now, new), tolerance) for now, was in pairs):
        return (
            f"It is more biased than the live model: its DI is {pairs[0][0]:.2f} times the noise "
            f"floor, against {pairs[0][1]:.2f} times."
        )
    return None


def _counted(value: float, figures: Figures) -> _Estimate:
    """A figure that rests on the holdout's hits, with their counting noise."""
    hits = figures.precision * figures.k * figures.users
    return _Estimate(value, value / math.sqrt(hits))


def _clearly_below(low: _Estimate, high: _Estimate, tolerance: float) -> bool:
    """By more than the tolerance, and by more than chance explains."""
    noise = _STANDARD_ERRORS * math.hypot(low.error, high.error)
    return high.value - low.value > max(tolerance * high.value, noise)
