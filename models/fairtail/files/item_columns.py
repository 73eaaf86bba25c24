"""The columns of a file of items."""

from collections.abc import Sequence

from fairtail.files.columns import ITEM_NAMES, Fields, names
from fairtail.files.grid import is_numeric


def _holds_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return sum(map(is_numeric, filled)) > len(filled) / 2


def _usual_layout(columns: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """MovieLens's, or the start of it."""
    fits = len(columns) <= 3 and not any(map(_holds_numbers, columns[1:]))
    return ("item", "title", "categories") if fits else None


def _likely_field(cells: Sequence[str]) -> str | None:
    if _holds_numbers(cells):
        return "value"
    return "title" if len(set(cells)) > len(cells) / 2 else "categories"


ITEM_FIELDS = Fields(
    usual_names={
        "item": sorted([*ITEM_NAMES, "id"], key=lambda name: name in ("item", "product", "movie")),
        "title": [
            *names("title name"),
            *names("item product movie book", "title name"),
            *names("item product movie description"),
        ],
        "categories": [
            *names("categories category genres genre productcategory categoryname categorycode"),
            *names("categoryid producttype department tags"),
        ],
        "value": names("value price unitprice saleprice sellingprice listprice margin"),
        "available": [
            *names("available isavailable availability instock active isactive"),
            *names("stock stockstatus stockquantity inventory inventoryquantity"),
        ],
    },
    required=("item",),
    usual_layout=_usual_layout,
    likely_field=_likely_field,
)
