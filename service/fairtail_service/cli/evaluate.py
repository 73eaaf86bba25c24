"""`fairtail evaluate`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fairtail_service.cli import file_flags as flags
from fairtail_service.cli.assignments import SetOption, parse_assignments

commands = typer.Typer()

_USUAL_ALPHAS = [0.25, 0.5]


def _several(flag: str, metavar: str, says: str) -> Any:
    return typer.Option(flag, metavar=f"{metavar},...", help=says, show_default=False)


@commands.command()
def evaluate(
    files: Annotated[
        list[Path],
        typer.Argument(help="Events, which are pooled; for `given`, a train and a test file."),
    ],
    protocol: Annotated[
        Literal["replay", "last-out", "ipl", "long-tail", "temporal", "given"] | None,
        typer.Option(help="How to split. Left out: replay if the events have times, or else ipl."),
    ] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", "--repeats", help="For replay: keep repeats in.")
    ] = False,
    cut_off: Annotated[
        str | None, typer.Option(metavar="DATE", help="For replay: test from here on.")
    ] = None,
    methods: Annotated[
        list[str] | None,
        _several("--method", "NAME", "Such as blend, mf, lightgcn+ipl or all. Six, if left out."),
    ] = None,
    assignments: SetOption = None,
    seeds: Annotated[int, typer.Option(help="How many times to repeat, for the spread.")] = 1,
    lambda_fs: Annotated[
        list[str] | None, _several("--lambda-f", "X", "Also train the IPL methods at these.")
    ] = None,
    alphas: Annotated[
        list[str] | None,
        _several("--alpha", "X", "Also rank at these. 0.25,0.5 for long-tail, --weights or --out."),
    ] = None,
    weights: Annotated[
        list[str] | None,
        _several("--weights", "NAME", "popularity (the default), coverage, value."),
    ] = None,
    scale: Annotated[
        Literal["rank", "raw"], typer.Option(help="`raw` mixes unscaled scores and weights.")
    ] = "rank",
    k: Annotated[int | None, typer.Option(help="List length, if not the protocol's.")] = None,
    items: Annotated[
        Path | None, typer.Option(help="A file of items, for values and texts.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the JSON, the split, the lists and a report.")
    ] = None,
    user: flags.User = None,
    item: flags.Item = None,
    time: flags.Time = None,
    type: flags.Type = None,
    rating: flags.Rating = None,
    quantity: flags.Quantity = None,
    event_id: flags.EventId = None,
    status: flags.Status = None,
    as_type: flags.AsType = None,
    date_format: flags.DateFormat = None,
    timezone: flags.Timezone = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
) -> None:
    """Compare methods on a file of events, by accuracy and bias. Nothing is imported or stored."""
    from fairtail.evaluation import compare, output, table
    from fairtail.files import read_catalogue, read_events
    from fairtail_service.cli.progress import stages

    settings, swept = parse_assignments(assignments), _numbers("--lambda-f", lambda_fs)
    usual = _USUAL_ALPHAS if out or weights or protocol == "long-tail" else []
    mixed = _numbers("--alpha", alphas) or usual
    events = [
        read_events(
            path,
            user=user,
            item=item,
            time=time,
            type=type,
            rating=rating,
            quantity=quantity,
            event_id=event_id,
            status=status,
            as_type=as_type,
            date_format=date_format,
            timezone=timezone,
            decimal=decimal,
            encoding=encoding,
            sheet=sheet,
            on_summary=lambda summary: print(summary, file=sys.stderr),
        )
        for path in files
    ]
    if out:
        output.require_writable(out)
    with stages() as progress:
        evaluation = compare.evaluate(
            events,
            protocol,
            _words(methods),
            settings=settings,
            seeds=seeds,
            lambda_fs=swept,
            alphas=mixed,
            weights=_words(weights) or ["popularity"],
            scale=scale,
            k=k,
            include_seen=include_seen,
            cut_off=cut_off,
            catalogue=read_catalogue(items) if items else None,
            progress=progress,
        )
    print(table.as_text(evaluation))
    if out:
        output.save(evaluation, out, ", ".join(path.name for path in files))
        print(
            f"\nThe report is {out / 'report.html'}, beside the figures, the split and the lists."
        )


def _words(given: list[str] | None) -> list[str]:
    """An option may be repeated, hold commas, or both."""
    return [word.strip() for text in given or [] for word in text.split(",")]


def _numbers(flag: str, given: list[str] | None) -> list[float]:
    try:
        return [float(word) for word in _words(given)]
    except ValueError:
        raise typer.BadParameter("give numbers, such as 0.1,0.5", param_hint=flag) from None
