from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Train on a made-up shop and serve it, with simulated traffic. Your data is not touched."""
    from fairtail_service.demo.run import run_demo

    run_demo(port)
