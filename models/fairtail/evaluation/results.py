"""What a comparison found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

from fairtail.arrays import Rows
from fairtail.metrics.figures import Measures
from fairtail.ranking.ranker import Query
from fairtail.report import Report
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Split


class Variant(NamedTuple):
    """One line of the table."""

    method: str
    lambda_f: float | None  # Only in a sweep; otherwise the method's own.
    alpha: float
    weights: str

    @property
    def label(self) -> str:
        swept = "" if self.lambda_f is None else f" lambda_f={self.lambda_f:g}"
        weighted = f" alpha={self.alpha:g} {self.weights}" if self.alpha else ""
        return self.method + swept + weighted


class Run(NamedTuple):
    """A variant under one seed."""

    variant: Variant
    seed: int
    report: Report
    seconds: float  # Of training. A stage that methods share counts for the first of them.
    measures: Measures
    lists: Rows  # One line for each request of the test.


class Summary(NamedTuple):
    variant: Variant
    mean: Measures
    spread: Measures  # The standard deviation over seeds; None with one seed.


@dataclass(frozen=True)
class Evaluation:
    protocol: str
    settings: TrainSettings
    gamma: float
    query: Query
    splits: dict[int, Split]  # By seed.
    runs: Sequence[Run]
    notes: Sequence[str]

    @cached_property
    def summaries(self) -> list[Summary]:
        """The lines with alpha = 0 come first."""
        variants = sorted(
            dict.fromkeys(run.variant for run in self.runs), key=lambda v: v.alpha > 0
        )
        return [_summarise([run for run in self.runs if run.variant == v]) for v in variants]

    @cached_property
    def data(self) -> dict[str, int]:
        """The size of the first seed's split."""
        split = next(iter(self.splits.values()))
        likes = {name: part.likes.nnz for name, part in split.parts.items()}
        lists = {"lists": len(split.tested), "strangers": split.tested.strangers}
        return {"users": split.train.shape[0], "items": split.train.shape[1], **likes, **lists}

    def records(self) -> list[dict[str, Any]]:
        """One flat record for each variant and seed, ready for a data frame."""
        return [
            run.variant._asdict()
            | {"seed": run.seed, **run.measures, "seconds": run.seconds, "tuned": run.report.tuned}
            | {"validation_ndcg": run.report.validation and run.report.validation.ndcg}
            for run in self.runs
        ]


def _summarise(runs: Sequence[Run]) -> Summary:
    summary = Summary(runs[0].variant, {}, {})
    for name in runs[0].measures:
        values = [value for run in runs if (value := run.measures[name]) is not None]
        summary.mean[name] = fmean(values) if values else None
        summary.spread[name] = stdev(values) if len(values) > 1 else None
    return summary
