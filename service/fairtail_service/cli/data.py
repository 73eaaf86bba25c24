"""`fairtail import` and `fairtail export`."""

from pathlib import Path
from typing import Annotated

import typer

from fairtail_service.cli import file_flags as flags
from fairtail_service.cli.opening import opened

commands = typer.Typer()
importing = typer.Typer(help="Load events or items, or take an import back.", no_args_is_help=True)
exporting = typer.Typer(help="Write the events or the items to a file.", no_args_is_help=True)
commands.add_typer(importing, name="import")
commands.add_typer(exporting, name="export")

Source = Annotated[
    Path,
    typer.Argument(
        help="CSV, JSON, Parquet or xlsx, zipped too; - for standard input.", allow_dash=True
    ),
]
Target = Annotated[Path, typer.Argument(help="A name that ends in .csv, .csv.gz or .parquet.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show how it reads, and store nothing.")]
Sync = Annotated[bool, typer.Option("--sync", help="Mark items not in the file as unavailable.")]


@importing.command("events")
def import_events(
    file: Source,
    user: flags.User = None,
    item: flags.Item = None,
    time: flags.Time = None,
    type: flags.Type = None,
    rating: flags.Rating = None,
    quantity: flags.Quantity = None,
    price: flags.Price = None,
    event_id: flags.EventId = None,
    status: flags.Status = None,
    as_type: flags.AsType = None,
    date_format: flags.DateFormat = None,
    timezone: flags.Timezone = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    dry_run: DryRun = False,
) -> None:
    """Add the file's events that are not stored yet. Columns are found by their usual names."""
    from fairtail.files.event_file import EventOptions
    from fairtail_service.cli import importer

    options = EventOptions(
        user=user,
        item=item,
        time=time,
        type=type,
        rating=rating,
        quantity=quantity,
        price=price,
        event_id=event_id,
        status=status,
        as_type=as_type,
        date_format=date_format,
        timezone=timezone,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    importer.run_event_import(file, options, dry_run=dry_run)


@importing.command("items")
def import_items(
    file: Source,
    item: flags.Item = None,
    title: flags.Title = None,
    categories: flags.Categories = None,
    value: flags.Value = None,
    available: flags.Available = None,
    attribute: flags.Attribute = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    sync: Sync = False,
    dry_run: DryRun = False,
) -> None:
    """Add or update items. A missing column or an empty cell keeps what is stored."""
    from fairtail.files.item_file import ItemOptions
    from fairtail_service.cli import importer

    options = ItemOptions(
        item=item,
        title=title,
        categories=categories,
        value=value,
        available=available,
        attribute=attribute,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    importer.run_item_import(file, options, sync=sync, dry_run=dry_run)


@importing.command("list")
def list_imports() -> None:
    """Show every import, oldest first."""
    from fairtail_service.cli import importer

    importer.show_imports()


@importing.command()
def undo(
    number: Annotated[int | None, typer.Argument(help="The latest one, if left out.")] = None,
) -> None:
    """Take an import back. What other imports or the API also brought stays."""
    from fairtail_service.cli import importer

    importer.run_undo(number)


@exporting.command("events")
def export_events(file: Target) -> None:
    """Write every event."""
    from fairtail_service.storage import exports

    with opened() as (_, database), database.read() as connection:
        print(f"Wrote {exports.export_events(connection, file):,} events to {file}.")


@exporting.command("items")
def export_items(file: Target) -> None:
    """Write every item."""
    from fairtail_service.storage import exports

    with opened() as (_, database), database.read() as connection:
        print(f"Wrote {exports.export_items(connection, file):,} items to {file}.")
