"""Turns a window of counts into the answer of `/metrics/bias`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import get_args

import numpy as np
import sqlalchemy as sa

from fairtail.data.segments import HEAD, TAIL
from fairtail.durations import format_duration
from fairtail.metrics import bias
from fairtail.metrics.figures import bias_figures
from fairtail_service.bias import counts
from fairtail_service.bias.cells import ALPHA_STEPS, SECOND, Labels, window_start
from fairtail_service.bias.comparison import trend
from fairtail_service.bias.counts import Entry, Kind
from fairtail_service.bias.groups import groups_by
from fairtail_service.bias.schemas import (
    Bias,
    Definitions,
    LabelsSeen,
    Setting,
    Step,
    Traffic,
    Window,
)
from fairtail_service.bias.shares import Totals
from fairtail_service.bias.yardstick import yardstick_of
from fairtail_service.state.live import Live

TERMS = {
    "popularity": "The number of users who like an item, in the live model's data.",
    "head": "The most liked items, among those with at least min_likes likes.",
    "tail": "The other items with at least min_likes likes.",
    "distant": "Items with fewer than min_likes likes, new ones included.",
    "impression": "One item in a list that was served. Previews and batches do not count.",
    "interaction": "A like that came with the list_id of a list that held the item. It counts "
    "once for each list and item, at the time of the list.",
    "revenue": "Price times quantity, less refunds, of the purchases that carry a list's id or "
    "follow a click on the item in it within seven days. It counts at the time of the list.",
    "demand": "An item's likes, with recent ones counting for more if the data has times.",
    "fair_share": "An available item's demand to the power of 2 - gamma, over the sum of "
    "that for all available items.",
    "di": "The standard deviation over the mean of interactions per fair share, over the "
    "available items that have likes.",
}


def measure(
    connection: sa.Connection,
    live: Live | None,
    window: timedelta,
    only: Mapping[str, int | str],
    now: int,
    by: str | None = None,
) -> Bias:
    """`only` gives values for some of the fields of `Labels`."""
    level, since = window_start(window, now)
    entries = counts.read_counts(connection, level, since, only, get_args(Kind))
    steps = defaultdict(list)
    for cell, tally in entries:
        # Another replica's clock can be a little ahead.
        steps[level.start_of(min(cell.start, now))].append((cell, tally))

    yardstick = yardstick_of(live)
    impressions, wins, money = np.zeros((3, len(yardstick.popularity)), np.int64)
    series = []
    for start in range(since, now + 1, level.span):
        totals = Totals.of(yardstick, steps[start])
        impressions += totals.impressions
        wins += totals.wins
        money += totals.money
        series.append(_step(start, steps[start], totals))

    totals = Totals(yardstick, impressions, wins, money)
    offered = yardstick.available
    counted = impressions[offered], wins[offered], yardstick.demand[offered]
    figures = bias_figures(*counted, yardstick.offered)
    needed = yardstick.wins_for_di + int(wins[yardstick.likes == 0].sum())
    enough = wins.sum() >= needed
    return Bias(
        **dict(_traffic(entries, totals)),
        window=Window(
            requested=format_duration(window),
            start=moment(since),
            end=moment(now),
            step_seconds=level.span // SECOND,
        ),
        **{name: figures[name] for name in ("lcc", "gini", "di_floor")},
        coverage=figures["coverage"] if impressions.any() else None,
        **{name: figures[name] if enough else None for name in ("di", "mi")},
        interactions_needed=needed,
        segments=totals.segments(),
        groups=groups_by(by, totals) if by else None,
        curve=totals.curve(),
        over_served=totals.furthest("over"),
        under_served=totals.furthest("under"),
        series=series,
        trend=trend([steps[start] for start in sorted(steps)]),
        settings=_settings(entries),
        labels=_labels_seen(counts.labels_in_use(connection, level, since)),
        definitions=_definitions(live) if live else None,
    )


def _traffic(entries: Sequence[Entry], totals: Totals) -> Traffic:
    yardstick = totals.yardstick
    lists = sum(tally.lists for _, tally in entries)
    shown, won = int(totals.impressions.sum()), int(totals.wins.sum())
    valued = shown and not np.isnan(yardstick.values).all()
    return Traffic(
        lists=lists,
        impressions=shown,
        interactions=won,
        ctr=bias.ratio(won, shown),
        revenue=totals.revenue(),
        value_won=np.nansum(totals.wins * yardstick.values) if valued else None,
        fallback_rate=bias.ratio(sum(tally.fallbacks for _, tally in entries), lists),
        rp=bias.recommendation_popularity(totals.impressions, yardstick.popularity),
        apl=bias.tail_share(totals.impressions, yardstick.segments),
    )


def _step(start: int, entries: Sequence[Entry], totals: Totals) -> Step:
    return Step(
        **dict(_traffic(entries, totals)),
        start=moment(start),
        tail_interactions=totals.wins.sum(where=totals.yardstick.segments == TAIL),
        model_versions=sorted({cell.labels.model_version for cell, _ in entries}),
    )


def _settings(entries: Sequence[Entry]) -> list[Setting]:
    served: Counter[tuple[int, str, str]] = Counter()
    for cell, tally in entries:
        served[cell.labels[1:]] += tally.lists
    return [
        Setting(tag=tag or None, alpha=step / ALPHA_STEPS, weights=weights, lists=lists)
        for (step, weights, tag), lists in served.most_common()
        if lists
    ]


def _labels_seen(labels: Sequence[Labels]) -> LabelsSeen:
    return LabelsSeen(
        model_version=sorted({each.model_version for each in labels}),
        alpha=sorted({each.alpha_step / ALPHA_STEPS for each in labels}),
        weights=sorted({each.weights for each in labels}),
        tag=sorted({each.tag for each in labels} - {""}),
    )


def _definitions(live: Live) -> Definitions:
    model = live.ranker.model
    head = model.popularity[model.segments == HEAD]
    return Definitions(
        model_version=live.version,
        gamma=model.gamma,
        min_rating=model.rule.min_rating,
        min_likes=model.min_likes,
        head_min_popularity=head.min() if len(head) else None,
        terms=TERMS,
    )


def moment(time: int) -> datetime:
    return datetime.fromtimestamp(time / SECOND, UTC)
