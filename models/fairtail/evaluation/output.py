"""A comparison as files: the figures, the split, the lists and a report."""

import json
import os
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import jinja2
import numpy as np
import pyarrow as pa
from plotly.offline import get_plotlyjs

from fairtail.errors import BadInput
from fairtail.evaluation import table
from fairtail.evaluation.charts import sections
from fairtail.evaluation.results import Evaluation
from fairtail.files.writer import write_table

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_SPLIT = pa.schema({"seed": _WHOLE, "part": _TEXT, "user_id": _TEXT, "item_id": _TEXT})
_LISTS = pa.schema(
    {"method": _TEXT, "lambda_f": _REAL, "alpha": _REAL, "weights": _TEXT, "seed": _WHOLE}
    | {"user_id": _TEXT, "rank": _WHOLE, "item_id": _TEXT, "request": _WHOLE}
)


def require_writable(folder: Path) -> None:
    """So that a bad path fails before the training, and not after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"Cannot write to {folder}: {nearest} is not a writable folder.")


def save(evaluation: Evaluation, folder: Path, title: str = "your data") -> None:
    """An earlier comparison in `folder` is replaced only once all four files are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".draft-") as name:
        draft = Path(name)
        (draft / "results.json").write_text(_results(evaluation), encoding="utf-8")
        (draft / "report.html").write_text(_report(evaluation, title), encoding="utf-8")
        write_table(draft / "split.csv", _SPLIT, _split(evaluation))
        write_table(draft / "lists.parquet", _LISTS, _lists(evaluation))
        for path in list(draft.iterdir()):
            path.replace(folder / path.name)


def _results(evaluation: Evaluation) -> str:
    results = {
        "protocol": evaluation.protocol,
        "k": evaluation.query.k,
        "scale": evaluation.query.scale,
        "gamma": evaluation.gamma,
        "settings": evaluation.settings.model_dump(mode="json", exclude={"model", "debias"}),
        "data": evaluation.data,
        "notes": evaluation.notes,
        "summary": [
            line.variant._asdict() | {"mean": line.mean, "spread": line.spread}
            for line in evaluation.summaries
        ],
        "runs": evaluation.records(),
    }
    return json.dumps(results, indent=2)


def _report(evaluation: Evaluation, title: str) -> str:
    source = (files("fairtail.evaluation") / "report.html").read_text(encoding="utf-8")
    return (
        jinja2.Environment(autoescape=True)
        .from_string(source)
        .render(
            title=title,
            evaluation=evaluation,
            setting=table.setting(evaluation),
            verdict=table.verdict(evaluation),
            tables=table.tables(evaluation),
            sections=sections(evaluation),
            plotly=get_plotlyjs(),
        )
    )


def _split(evaluation: Evaluation) -> Iterator[pa.Table]:
    for seed, split in evaluation.splits.items():
        for name, part in split.parts.items():
            users = pa.array(part.user_ids).take(part.user[part.liked])
            items = pa.array(part.item_ids).take(part.item[part.liked])
            labels = [pa.repeat(label, len(users)) for label in (seed, name)]
            yield pa.table([*labels, users, items], names=_SPLIT.names)


def _lists(evaluation: Evaluation) -> Iterator[pa.Table]:
    for run in evaluation.runs:
        split = evaluation.splits[run.seed]
        line, slot = np.nonzero(run.lists >= 0)
        users = pa.array(split.train.user_ids).take(split.tested.users[line])
        items = pa.array(split.train.item_ids).take(run.lists[line, slot])
        labels = [pa.repeat(label, len(users)) for label in (*run.variant, run.seed)]
        yield pa.table([*labels, users, slot + 1, items, line], names=_LISTS.names)
