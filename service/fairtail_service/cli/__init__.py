"""The `fairtail` command. Commands import what they need when they run, so `--help` is instant."""

import sys

import typer

from fairtail_service.cli import data, evaluate, models, serve, train

app = typer.Typer(
    help="Recommendations that give the long tail its fair share.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (serve, data, train, models, evaluate):
    app.add_typer(group.commands)


def main() -> None:
    from fairtail.errors import BadInput, FairtailError

    try:
        app()
    except (FairtailError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
