"""The report's charts, as the JSON that Plotly draws."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairtail.data.segments import SEGMENT_NAMES, segment_items
from fairtail.evaluation.results import Evaluation, Summary
from fairtail.evaluation.table import ACCURACY, BIAS

_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7f7f7f", "#6a3d9a"),
    *("#8c564b", "#bcbd22", "#e31a1c", "#17706e", "#f781bf", "#253494", "#a6761d", "#000000"),
)
_FACTORS = {column.name: column.factor for column in (*ACCURACY, *BIAS)}
_CURVE_POINTS = 400


class Chart(NamedTuple):
    x_title: str
    y_title: str
    traces: list[dict[str, Any]]


class Section(NamedTuple):
    title: str
    caption: str
    charts: list[Chart]


def sections(evaluation: Evaluation) -> list[Section]:
    lines = evaluation.summaries
    colours = dict(
        zip(dict.fromkeys(line.variant.method for line in lines), _COLOURS, strict=False)
    )
    plain = [line for line in lines if not line.variant.alpha]
    asked = [line for line in plain if line.variant.lambda_f is None]
    swept = {line.variant.method for line in plain if line.variant.lambda_f is not None}
    over_alpha = {"precision": "Precision, %", "apl": "APL, %", "rp": "RP", "lcc": "LCC, %"}
    found = [
        Section(
            "Accuracy against fairness",
            "Up is more accurate, and right is fairer.",
            _frontiers(asked, colours),
        ),
        Section(
            "The price of lambda_f",
            "Small points follow the weight of the IPL regulariser, from 0 upward. "
            "The large point is the method as it trains itself.",
            _frontiers([line for line in plain if line.variant.method in swept], colours),
        ),
        Section(
            "Which items get their due",
            "The share of items that get at least their part, in proportion to their popularity.",
            [
                Chart("", f"Items given their due in {kind}, %", _dues(asked, kind))
                for kind in ("exposure", "interactions")
            ],
        ),
        Section(
            "The price of alpha",
            "Alpha mixes item weights into the score. A dotted line is another set of weights.",
            [
                Chart("alpha", title, list(_over_alpha(lines, name, colours)))
                for name, title in over_alpha.items()
                if len(plain) < len(lines)
            ],
        ),
        Section(
            "The long tail",
            "Items by the number of users who like them, in the training part.",
            [Chart("Items, most popular first", "Likes", _long_tail(evaluation))],
        ),
    ]
    return [section for section in found if section.charts]


def _as_in_tables(line: Summary, name: str) -> float | None:
    """Shares are in percent."""
    mean = line.mean[name]
    return None if mean is None else mean * _FACTORS.get(name, 100)


def _frontiers(lines: Sequence[Summary], colours: dict[str, str]) -> list[Chart]:
    names = {"ndcg": "NDCG", "recall_snips": "Recall (SNIPS)"} if lines else {}
    return [
        Chart("1 / DI", f"{names[name]}, %", list(_frontier(lines, name, colours)))
        for name in names
    ]


def _frontier(lines: Sequence[Summary], name: str, colours: dict[str, str]) -> Iterator[Any]:
    for method, colour in colours.items():
        named = False  # In the legend, which needs each method once.
        for swept in True, False:
            points = [
                (
                    1 / di,
                    _as_in_tables(line, name),
                    line.variant.label,
                    f"λ {line.variant.lambda_f or 0:g}",
                )
                for line in lines
                if line.variant.method == method
                and (line.variant.lambda_f is not None) == swept
                and (di := line.mean["di"])
            ]
            if not points:
                continue
            yield {
                **dict(
                    zip(("x", "y", "hovertext", "text"), zip(*points, strict=True), strict=True)
                ),
                "name": method,
                "legendgroup": method,
                "showlegend": not named,
                "mode": "lines+markers+text" if swept else "markers",
                "textposition": "top center",
                "hoverinfo": "x+y+text",
                "cliponaxis": False,
                "marker": {"color": colour, "size": 6 if swept else 13},
            }
            named = True


def _dues(lines: Sequence[Summary], kind: str) -> list[dict[str, Any]]:
    return [
        {
            "type": "bar",
            "name": group,
            "x": [line.variant.method for line in lines],
            "y": [_as_in_tables(line, f"due_{kind}_{group}") for line in lines],
            "marker": {"color": colour},
        }
        for group, colour in zip(("head", "tail"), _COLOURS, strict=False)
    ]


def _over_alpha(lines: Sequence[Summary], name: str, colours: dict[str, str]) -> Iterator[Any]:
    weights = dict.fromkeys(line.variant.weights for line in lines if line.variant.alpha)
    for method, colour in colours.items():
        for weights_name, dash in zip(weights, ("solid", "dot", "dashdot"), strict=False):
            points = [
                line
                for line in lines
                if line.variant[:2] == (method, None)
                and (not line.variant.alpha or line.variant.weights == weights_name)
            ]
            yield {
                "x": [line.variant.alpha for line in points],
                "y": [_as_in_tables(line, name) for line in points],
                "name": f"{method}, {weights_name}" if len(weights) > 1 else method,
                "mode": "lines+markers",
                "line": {"color": colour, "dash": dash},
            }


def _long_tail(evaluation: Evaluation) -> list[dict[str, Any]]:
    split, settings = next(iter(evaluation.splits.values())), evaluation.settings
    popularity = -np.sort(-(split.refit_on or split.train).popularity)
    segments = segment_items(popularity, settings.head_share, settings.min_likes)
    traces = []
    for segment, (name, colour) in enumerate(zip(SEGMENT_NAMES, _COLOURS, strict=False)):
        if len(rows := np.flatnonzero(segments == segment)):
            drawn = np.unique(np.geomspace(rows[0] + 1, rows[-1] + 1, _CURVE_POINTS).round())
            traces.append(
                {
                    "x": drawn.tolist(),
                    "y": popularity[drawn.astype(int) - 1].tolist(),
                    "name": f"{name}: {len(rows):,} items",
                    "mode": "lines",
                    "fill": "tozeroy",
                    "line": {"color": colour},
                }
            )
    return traces
