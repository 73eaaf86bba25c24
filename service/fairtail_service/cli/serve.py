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
    users: Annotated[list[str] | None, typer.Argument(help="Everyone, if none is named.")] = None,
    k: Annotated[int, typer.Option(help="Items for each user.")] = 10,
    alpha: Annotated[float | None, typer.Option(help="0 is relevance, 1 the weights.")] = None,
    weights: Annotated[str | None, typer.Option(help="Built in or uploaded, by name.")] = None,
    scale: Annotated[Literal["rank", "raw"], typer.Option(help="Of the mix.")] = "rank",
    category: Annotated[list[str] | None, typer.Option(help="Only these. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="An item id. Repeatable.")] = None,
    include_seen: Annotated[bool | None, typer.Option(help="Let seen items return.")] = None,
    out: Annotated[Path | None, typer.Option(help=".csv, .csv.gz or .parquet.")] = None,
) -> None:
    """Write users' lists as user_id, rank, item_id, score. They are not counted as served."""
    from fairtail_service.lists.batch import write_lists
    from fairtail_service.settings import load_settings

    options = {"k": k, "alpha": alpha, "weights": weights, "scale": scale}
    rules = {"category": category or [], "exclude": exclude or [], "include_seen": include_seen}
    write_lists(load_settings(), users, options | rules, out)
