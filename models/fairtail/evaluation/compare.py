"""Train several methods on the same splits, and measure them through the one ranker."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from fairtail.data.catalogue import Catalogue
from fairtail.data.events import Events
from fairtail.data.fields import clean_time
from fairtail.data.trends import Trends
from fairtail.errors import BadInput
from fairtail.evaluation.methods import Candidate, candidates
from fairtail.evaluation.results import Evaluation, Run, Variant
from fairtail.metrics.figures import offline_figures
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.weights import BUILT_IN, Scale
from fairtail.splits.holdout import Split
from fairtail.splits.protocols import TIMED_PROTOCOLS, SplitSpec, split_events, usual_protocol
from fairtail.training.gamma import choose_gamma
from fairtail.training.memo import sharing_stages
from fairtail.training.run import fit_split
from fairtail.training.task import Progress, no_progress

MOST_SEEDS = 100
LONGEST_LIST = 1000


def evaluate(
    events: Events | Sequence[Events],
    protocol: str | None = None,
    methods: Sequence[str] = (),
    *,
    settings: Mapping[str, Any] | None = None,
    seeds: int = 1,
    lambda_fs: Sequence[float] = (),
    alphas: Sequence[float] = (),
    weights: Sequence[str] = ("popularity",),
    scale: Scale = "rank",
    k: int | None = None,
    include_seen: bool = False,
    cut_off: str | datetime | None = None,
    catalogue: Catalogue | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """`methods` are names such as `blend` or `mf+ipl`. Each seed draws a new split and start.

    Methods see the validation part only to tune on, and never the test part. With no `protocol`,
    it is `replay` if the events have useful times, and otherwise `ipl`.
    """
    files = [events] if isinstance(events, Events) else events
    protocol = protocol or ("replay" if include_seen or cut_off else usual_protocol(files))
    planned = candidates(methods, settings or {}, lambda_fs, timed=protocol in TIMED_PROTOCOLS)
    first = planned[0].settings
    if not 1 <= seeds <= MOST_SEEDS or not (k is None or 1 <= k <= LONGEST_LIST):
        raise BadInput(f"Give 1 to {MOST_SEEDS} seeds, and a k of 1 to {LONGEST_LIST:,}.")
    _check_weights(weights, catalogue)
    progress("splitting", 0.0)
    spec = SplitSpec(files, first, include_seen, _time_of(cut_off))
    splits = {
        seed: split_events(
            protocol, spec._replace(settings=first.model_copy(update={"seed": seed}))
        )
        for seed in range(first.seed, first.seed + seeds)
    }
    plain = Query(k or splits[first.seed].tested.k, scale=scale)
    queries = [plain] + [
        replace(plain, alpha=alpha, weights=name)
        for name in dict.fromkeys(weights)
        for alpha in sorted(set(alphas) - {0})
    ]
    # DI is comparable only under one gamma, so methods do not estimate their own.
    wanted = first.model_copy(update={"gamma": "estimate"}) if first.gamma is None else first
    gamma = choose_gamma(splits[first.seed].train, wanted, None, progress)

    runs: list[Run] = []
    for seed, split in splits.items():
        with sharing_stages():
            for candidate in planned:
                fixed = candidate.settings.model_copy(update={"seed": seed, "gamma": gamma.value})
                name = candidate.method + (f", seed {seed}" if seeds > 1 else "")
                asked = queries[:1] if candidate.swept else queries
                runs += _runs(
                    candidate._replace(settings=fixed),
                    split,
                    asked,
                    catalogue,
                    _under(name, progress),
                )
    return Evaluation(protocol, first, gamma.value, plain, splits, runs, gamma.notes)


def _time_of(cut_off: str | datetime | None) -> int | None:
    try:
        return None if cut_off is None else clean_time(str(cut_off))
    except ValueError as error:
        raise BadInput(f"The cut-off {error}.") from None


def _check_weights(weights: Sequence[str], catalogue: Catalogue | None) -> None:
    if unknown := set(weights) - set(BUILT_IN):
        raise BadInput(f"There are no weights named {min(unknown)!r}. Use {', '.join(BUILT_IN)}.")
    if "value" in weights and all(item.value is None for item in (catalogue or {}).values()):
        raise BadInput("weights=value needs items with a value. Give an items file that has one.")


def _under(name: str, progress: Progress) -> Progress:
    return lambda stage, done: progress(f"{name}: {stage}", done)


def _runs(
    candidate: Candidate,
    split: Split,
    queries: Sequence[Query],
    catalogue: Catalogue | None,
    progress: Progress,
) -> Iterator[Run]:
    settings = candidate.settings
    started = time.perf_counter()
    model, report = fit_split(split, settings, None, catalogue, progress, curves=False)
    seconds = time.perf_counter() - started
    # What is in stock today says nothing about the time of the test.
    known = {i: catalogue[i] for i in model.item_ids if i in catalogue} if catalogue else {}
    index = ItemIndex(model, {i: item._replace(available=None) for i, item in known.items()})
    ranker = Ranker(index, Trends.of(split.refit_on or split.train))
    for done, query in enumerate(queries):
        progress("testing", done / len(queries))
        outcome = split.tested.judge(ranker, query)
        lambda_f = settings.lambda_f if candidate.swept else None
        variant = Variant(candidate.method, lambda_f, query.alpha, query.weights)
        measures = offline_figures(outcome, index.facts)
        yield Run(variant, settings.seed, report, seconds, measures, outcome.lists)
