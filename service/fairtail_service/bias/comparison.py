"""Two sets of served lists side by side, and one set against its own past."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np
import sqlalchemy as sa

from fairtail.arrays import Counts
from fairtail.metrics.bias import ratio
from fairtail_service.bias import counts
from fairtail_service.bias.buckets import Buckets, Count
from fairtail_service.bias.cells import window_start
from fairtail_service.bias.counts import Entry
from fairtail_service.bias.schemas import Side, SideBySide, Trend
from fairtail_service.bias.shares import Totals
from fairtail_service.bias.statistics import Ratio, compare
from fairtail_service.bias.yardstick import yardstick_of
from fairtail_service.state.live import Live


def side_by_side(
    connection: sa.Connection,
    live: Live | None,
    window: timedelta,
    sides: Sequence[Mapping[str, int | str]],
    now: int,
) -> SideBySide:
    """`sides` are the labels of the baseline's lists, then those of the other's."""
    yardstick, kinds = yardstick_of(live), ("impressions", "buckets")
    read = [counts.read_counts(connection, *window_start(window, now), s, kinds) for s in sides]
    shown = [Totals.of(yardstick, entries).impressions for entries in read]
    fewest = min(int(each.sum()) for each in shown)
    figures = [_figures(Buckets.of(entries)) for entries in read]
    baseline, other = (
        Side(
            lists=sum(tally.lists for _, tally in entries),
            coverage=rarefied_coverage(
                impressions[yardstick.available], ratio(fewest, impressions.sum())
            ),
            **{name: figure.value for name, figure in its.items()},
        )
        for entries, impressions, its in zip(read, shown, figures, strict=True)
    )
    before, after = figures
    versus = {name: compare(before[name], after[name], len(before)) for name in before}
    return SideBySide(baseline=baseline, other=other, versus_baseline=versus)


def trend(steps: Sequence[Sequence[Entry]]) -> Trend:
    """Wins outside the head: the later half of the steps with any, against the earlier."""
    busy = [step for step in steps if any(cell.kind == "wins" for cell, _ in step)]
    before, after = (
        Buckets.of(entry for step in half for entry in step).ratio(Count.TAIL_WINS, Count.WINS)
        for half in (busy[: len(busy) // 2], busy[len(busy) // 2 :])
    )
    return Trend(before=before.value, after=after.value, **dict(compare(before, after)))


def rarefied_coverage(impressions: Counts, kept: float | None) -> float | None:
    """The share of items that would have been shown, had only this share of impressions been made.

    More lists show more of a catalogue, so only sets of one size can be compared.

    >>> rarefied_coverage(np.array([2, 1, 0]), 1.0), rarefied_coverage(np.array([2, 1]), 0.5)
    (0.6666666666666666, 0.625)
    """
    return ratio((1 - (1 - kept) ** impressions).sum(), np.size(impressions)) if kept else None


def _figures(buckets: Buckets) -> dict[str, Ratio]:
    return {
        "ctr": buckets.ratio(Count.WINS, Count.IMPRESSIONS),
        "revenue_per_list": buckets.revenue_per_list(),
        "tail_share": buckets.ratio(Count.TAIL_IMPRESSIONS, Count.IMPRESSIONS),
    }
