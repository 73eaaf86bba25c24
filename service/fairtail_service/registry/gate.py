"""Whether a newly trained model may replace the live one.

Only stored figures are compared. The live model has trained on the candidate's holdout, so to
score it there would flatter it.
"""

import math

from fairtail.report import BASELINES, Figures, Report
from fairtail.splits.protocols import VALIDATION_SHARE

# The live figures are the luckiest so far, and are tested against every day: 2 is too few.
_STANDARD_ERRORS = 3
# A week of promotions suits the bestsellers, and must not keep last month's model live for good.
_SEASONAL_SWING = 0.3


def objection(candidate: Report, live: Report, tolerance: float) -> str | None:
    """Why the candidate is worse by more than both the tolerance and chance, or None."""
    new, old = candidate.validation, live.validation
    if new is None:
        return "Too little data is left to validate it, unlike the live model." if old else None
    if old is None or _task(candidate) != _task(live):
        # The live figures answer another question, but the best simple method is still a yardstick.
        return (
            _below_baseline(new, tolerance) if old is None or old.ndcg > old.baseline_ndcg else None
        )
    if new.split == "time":
        tolerance += _SEASONAL_SWING * _share_of_replay_that_is_new(candidate, live)
    if reason := _less_accurate(new, old, tolerance):
        return reason
    return _more_biased(new, old, tolerance) if candidate.gamma == live.gamma else None


def _task(report: Report) -> tuple[object, ...]:
    """The kind of split, the length of the lists, and what counted as a like."""
    lists = report.validation and (report.validation.split, report.validation.k)
    return lists, report.data.min_rating, report.settings.type_weights, report.settings.seen_types


def _share_of_replay_that_is_new(candidate: Report, live: Report) -> float:
    added = abs(candidate.data.events - live.data.events)
    return min(added / (VALIDATION_SHARE * live.data.events), 1.0)


def _below_baseline(new: Figures, tolerance: float) -> str | None:
    gap = new.baseline_ndcg - new.ndcg
    if gap > tolerance * new.baseline_ndcg and _is_real(gap, new.ndcg_error, _baseline_error(new)):
        return (
            f"It is less accurate than {BASELINES[new.baseline]}: NDCG {new.ndcg:.3f} against "
            f"{new.baseline_ndcg:.3f}."
        )
    return None


def _less_accurate(new: Figures, old: Figures, tolerance: float) -> str | None:
    if not (new.baseline_ndcg and old.baseline_ndcg):
        return None
    (lift, error), (live_lift, live_error) = _lift(new), _lift(old)
    if lift >= (1 - tolerance) * live_lift:
        return None
    # The baseline has few hits, so the lift is noisy. A fall may show in NDCG itself first.
    if _is_real(live_lift - lift, error, live_error) or _is_real(
        old.ndcg - new.ndcg, new.ndcg_error, old.ndcg_error
    ):
        return (
            f"It is less accurate than the live model: its NDCG is {lift:.2f} times that "
            f"of {BASELINES[new.baseline]}, against {live_lift:.2f} times."
        )
    return None


def _more_biased(new: Figures, old: Figures, tolerance: float) -> str | None:
    if not (new.di and new.di_floor and old.di and old.di_floor):
        return None
    excess, live_excess = new.di / new.di_floor, old.di / old.di_floor
    # More data lowers the floor, and less data raises DI. Only bias raises both of these.
    rise = min(excess / live_excess, new.di / old.di) - 1
    if rise > tolerance and _is_real(rise, _counting_error(new), _counting_error(old)):
        return (
            f"It is more biased than the live model: its DI is {excess:.2f} times the noise "
            f"floor, against {live_excess:.2f} times."
        )
    return None


def _lift(figures: Figures) -> tuple[float, float]:
    """NDCG over the baseline's, which cancels how hard the holdout is, and its error."""
    lift = figures.ndcg / figures.baseline_ndcg
    error = math.hypot(figures.ndcg_error, lift * _baseline_error(figures))
    return lift, error / figures.baseline_ndcg


def _baseline_error(figures: Figures) -> float:
    """Hits are rare counts, so NDCG's variance goes with its mean."""
    return figures.ndcg_error * math.sqrt(figures.baseline_ndcg / (figures.ndcg or 1))


def _counting_error(figures: Figures) -> float:
    """The relative error of a figure that rests on the holdout's hits."""
    return 1 / math.sqrt(figures.precision * figures.k * figures.users)


def _is_real(difference: float, *errors: float) -> bool:
    return difference > _STANDARD_ERRORS * math.hypot(*errors)
