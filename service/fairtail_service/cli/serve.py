"""`fairtail demo`, `serve` and `recommend`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

commands = typer.Typer()


@commands.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Train on a made-up shop and serve it, with simulated traffic. Your data is not touched."""
    from fairtail_service.demo.run import run_demo

    run_demo(port)


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs both keys set.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="API processes.")] = 1,
    worker: Annotated[bool, typer.Option(help="Run training jobs here too.")] = True,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log every request.")] = False,
) -> None:
    """Serve the API and the dashboard."""
    from fairtail_service.server import processes
    from fairtail_service.settings import load_settings

    processes.serve(load_settings(), host, port, workers, with_worker=worker, access_log=access_log)


@commands.command()
def recommend(
    context: typer.Context,
    users: Annotated[list[str] | None, typer.Argument(help="Everyone, if none is named.")] = None,
    placement: Annotated[str | None, typer.Option(help="Start from its options.")] = None,
    k: Annotated[int | None, typer.Option(help="Items for each user. Default: 10.")] = None,
    alpha: Annotated[float | None, typer.Option(help="0 is relevance, 1 the weights.")] = None,
    weights: Annotated[str | None, typer.Option(help="A name, or value:2,popularity:1.")] = None,
    scale: Annotated[Literal["rank", "raw"] | None, typer.Option(help="Default: rank.")] = None,
    category: Annotated[list[str] | None, typer.Option(help="Only these. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="An item id. Repeatable.")] = None,
    include_seen: Annotated[bool | None, typer.Option(help="Let seen items return.")] = None,
    min_value: Annotated[float | None, typer.Option(help="The lowest price.")] = None,
    max_value: Annotated[float | None, typer.Option(help="The highest price.")] = None,
    where: Annotated[list[str] | None, typer.Option(help="As brand:Acme. Repeatable.")] = None,
    max_per: Annotated[list[str] | None, typer.Option(help="As brand:2. Repeatable.")] = None,
    pin: Annotated[list[str] | None, typer.Option(help="An item to lead. Repeatable.")] = None,
    only_liked: Annotated[bool | None, typer.Option(help="Buy it again.")] = None,
    personal: Annotated[bool | None, typer.Option(help="Or what is popular now.")] = None,
    titles: Annotated[bool, typer.Option("--titles", help="Add a column of titles.")] = False,
    list_ids: Annotated[
        bool, typer.Option("--list-ids", help="Count the lists as served, and add their list_id.")
    ] = False,
    tag: Annotated[str | None, typer.Option(help="What --list-ids counts them under.")] = None,
    out: Annotated[Path | None, typer.Option(help=".csv, .csv.gz or .parquet.")] = None,
) -> None:
    """Write users' lists as user_id, rank, item_id, score."""
    from fairtail_service.lists.batch import write_lists
    from fairtail_service.lists.options import ListOptions
    from fairtail_service.settings import load_settings

    # Only those that were given, so that a placement supplies the rest.
    flags = {name: context.params.get(name) for name in ListOptions.model_fields}
    options = {name: value for name, value in flags.items() if value not in (None, (), [])}
    options |= {name: list(value) for name, value in options.items() if isinstance(value, tuple)}
    write_lists(load_settings(), users, options, out, titles=titles, list_ids=list_ids)
