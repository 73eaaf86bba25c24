"""`fairtail models`."""

from typing import Annotated

import typer

from fairtail_service.cli.opening import opened

commands = typer.Typer()
models = typer.Typer(help="List, inspect, promote and roll back models.", no_args_is_help=True)
commands.add_typer(models, name="models")


@models.command("list")
def list_models() -> None:
    """Show every version, with its accuracy and bias."""
    from fairtail_service.cli import describe
    from fairtail_service.registry import versions

    with opened() as (_, database), database.read() as connection:
        describe.version_list(versions.list_versions(connection))


@models.command()
def show(
    version: Annotated[int | None, typer.Argument(help="The live one, if left out.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="As GET /models/{version}.")] = False,
) -> None:
    """Show a version's settings, data, figures, and trade-off curves over alpha."""
    from fairtail_service.cli import describe
    from fairtail_service.errors import NoLiveModel
    from fairtail_service.registry import versions

    with opened() as (_, database), database.read() as connection:
        number = versions.live_version(connection) if version is None else version
        if number is None:
            raise NoLiveModel
        found = versions.get_version(connection, number)
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        describe.version_in_full(found)


@models.command()
def promote(version: int) -> None:
    """Make a version live, whatever the gate said. Running servers follow by themselves.

    To promote an older version that was live before counts as a rollback.
    """
    from fairtail_service.registry.store import Registry

    with opened() as (settings, database):
        Registry(database, settings).promote(version)
    print(f"Version {version} is live.")


@models.command()
def rollback() -> None:
    """Return to the version that was live before. Each repeat goes further back."""
    from fairtail_service.registry.store import Registry

    with opened() as (settings, database):
        version = Registry(database, settings).rollback()
    print(f"Version {version} is live.")
