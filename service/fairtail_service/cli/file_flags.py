"""The flags that say how to read a file, for every command that reads one."""

from typing import Annotated, Any

import typer


def _column(flag: str, holds: str) -> Any:
    panel = "Columns, by name or by position from 1"
    return typer.Option(flag, metavar="COLUMN", help=holds, rich_help_panel=panel)


def _reading(flag: str, says: str) -> Any:
    return typer.Option(flag, help=says, rich_help_panel="Reading")


User = Annotated[str | None, _column("--user", "The user's id.")]
Item = Annotated[str | None, _column("--item", "The item's id.")]
Time = Annotated[str | None, _column("--time", "When it happened.")]
Type = Annotated[str | None, _column("--type", "What happened: view, cart, purchase...")]
Rating = Annotated[str | None, _column("--rating", "The user's rating.")]
Quantity = Annotated[str | None, _column("--quantity", "Units or plays; under 0 is a return.")]
Price = Annotated[str | None, _column("--price", "What one unit really sold for.")]
EventId = Annotated[str | None, _column("--event-id", "Unique to a row: not an order number.")]
Status = Annotated[str | None, _column("--status", "An order's: paid, refunded, failed...")]
Title = Annotated[str | None, _column("--title", "The item's name.")]
Categories = Annotated[
    str | None, _column("--categories", "Names, with | or a comma between them.")
]
Value = Annotated[str | None, _column("--value", "Price or margin.")]
Available = Annotated[str | None, _column("--available", "Yes or no, or a stock count.")]
Attribute = Annotated[list[str] | None, _column("--attribute", "One to keep. Repeatable.")]

AsType = Annotated[str | None, _reading("--as-type", "The type of rows that have none.")]
DateFormat = Annotated[str | None, _reading("--date-format", "Such as '%d/%m/%Y %H:%M'.")]
Timezone = Annotated[str | None, _reading("--timezone", "Of times that name none. UTC if unset.")]
Decimal = Annotated[str | None, _reading("--decimal", "The decimal mark: '.' or ','.")]
Encoding = Annotated[str | None, _reading("--encoding", "Such as cp1251 or shift_jis.")]
Sheet = Annotated[str | None, _reading("--sheet", "Which sheet of a workbook.")]
