"""A catalogue from a file or a frame."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict, Unpack

import orjson
import pyarrow as pa

from fairtail.data.catalogue import Item
from fairtail.data.fields import clean_categories, clean_title
from fairtail.files.cells import MISSING, number_reader
from fairtail.files.columns import ITEM_FIELDS
from fairtail.files.formats import FileName, open_table
from fairtail.files.reading import NOT_DATA, Progress, Reading
from fairtail.files.scratch import Scratch, open_scratch, rows_of
from fairtail.files.summary import Summary
from fairtail.files.table import Table
from fairtail.files.typed import frame_table

_YES = "true t yes y available instock active ja oui si sí wahr vrai verdadero"
_NO = "false f no n unavailable outofstock soldout inactive discontinued nein non falsch faux falso"
_ANSWERS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


class ItemOptions(TypedDict, total=False):
    """The flags of `fairtail import items`. A column is a name, or a position from 1."""

    item: str | int | None
    title: str | int | None
    categories: str | int | None
    value: str | int | None
    available: str | int | None
    decimal: str | None
    encoding: str | None
    sheet: str | None


@dataclass(frozen=True)
class ItemRows:
    """One row for each item, in the scratch table `items`."""

    scratch: Scratch
    summary: Summary

    def __len__(self) -> int:
        return int(self.scratch.run("SELECT count(*) FROM items")[0][0])

    @property
    def may_lack_items(self) -> bool:
        """Whether a row that may have named an item was skipped."""
        return bool(self.summary.skipped.keys() - {"item is empty", *NOT_DATA})

    def batches(self) -> Iterator[dict[str, Item]]:
        query = "SELECT item_id, title, categories, value, available FROM items ORDER BY item_id"
        for batch in self.scratch.batches(query):
            yield {
                item_id: Item(title, tuple(orjson.loads(names or "[]")), value, available)
                for item_id, title, names, value, available in rows_of(batch)
            }

    def dearest(self, count: int) -> list[tuple[Any, ...]]:
        """The value, id and title of the items with the highest values."""
        return self.scratch.run(f"""SELECT value, item_id, title FROM items WHERE value IS NOT NULL
                                    ORDER BY value DESC, item_id LIMIT {count}""")


def read_catalogue(path: FileName, **options: Unpack[ItemOptions]) -> dict[str, Item]:
    """Sorted by id. Rows that repeat an id are merged."""
    with open_items(path, options) as rows:
        return _collect(rows)


def catalogue_from_frame(frame: Any, **options: Unpack[ItemOptions]) -> dict[str, Item]:
    """As `read_catalogue`, from a pandas, polars or Arrow table."""
    with _staged(partial(frame_table, frame), options, None) as rows:
        return _collect(rows)


def open_items(
    path: FileName, options: ItemOptions, progress: Progress | None = None
) -> AbstractContextManager[ItemRows]:
    """As `read_catalogue`, for a file that need not fit in memory."""
    is_name = ITEM_FIELDS.name_test(options)
    table = partial(open_table, path, is_name, options.get("encoding"), options.get("sheet"))
    return _staged(table, options, progress)


def _collect(rows: ItemRows) -> dict[str, Item]:
    return {item_id: item for batch in rows.batches() for item_id, item in batch.items()}


@contextmanager
def _staged(
    source: Callable[[Scratch], Table], options: ItemOptions, progress: Progress | None
) -> Iterator[ItemRows]:
    with open_scratch() as scratch:
        table = source(scratch)
        reading = Reading(table, ITEM_FIELDS.choose(table, options), scratch)
        scratch.fill("rows", _usable_rows(reading, options, progress))
        _merge(scratch)
        yield ItemRows(scratch, reading.summary)


def _usable_rows(
    reading: Reading, options: ItemOptions, progress: Progress | None
) -> Iterator[pa.Table]:
    number = number_reader(
        options.get("decimal"), lambda: reading.all_cells("value"), reading.table.decimal_point
    )

    def title(cell: str) -> str | None:
        return clean_title(reading.text(cell)) or None

    def categories(cell: str) -> str | None:
        names = clean_categories(split_categories(reading.text(cell)))
        return orjson.dumps(names).decode() if names else None

    for sieve in reading.sieves(progress):
        columns = {
            "item_id": sieve.ids("item"),
            "title": sieve.values("title", title, pa.string()),
            "categories": sieve.values("categories", categories, pa.string()),
            "value": sieve.values("value", number, pa.float64()),
            "available": sieve.values("available", _availability, pa.bool_()),
        }
        yield sieve.usable(columns)


def split_categories(cell: str) -> list[str]:
    """`a|b`, or a JSON list."""
    if cell.lstrip().startswith("["):
        with suppress(orjson.JSONDecodeError):
            return [str(name) for name in orjson.loads(cell) if name is not None]
    return cell.split("|")


def join_categories(names: tuple[str, ...]) -> str:
    joined = "|".join(names)
    return (
        joined
        if tuple(split_categories(joined)) == names or not names
        else orjson.dumps(names).decode()
    )


def _availability(cell: str) -> bool | None:
    text = cell.strip().lower()
    if text in MISSING:
        return None
    if re.fullmatch(r"-?\d[\d.,\s]*", text):  # A stock count, whichever way its marks are read.
        return not text.startswith("-") and bool(re.search("[1-9]", text))
    answer = _ANSWERS.get(re.sub(r"[\W_]", "", text))
    if answer is None:
        raise ValueError("is not yes, no or a stock count")
    return answer


def _merge(scratch: Scratch) -> None:
    """In steps that can each spill to disk, which DuckDB's own `mode` and `median` cannot."""
    for name in "title", "categories":
        scratch.run(f"""
            CREATE TABLE commonest_{name} AS SELECT item_id, {name} FROM rows
            WHERE {name} IS NOT NULL GROUP BY item_id, {name}
            QUALIFY rank() OVER (PARTITION BY item_id ORDER BY count(*) DESC, min(line)) = 1""")
    scratch.run("""
        CREATE TABLE median_value AS
        WITH counted AS (
            SELECT item_id, value, count(*) AS n FROM rows WHERE value IS NOT NULL GROUP BY 1, 2
            QUALIFY value > 0 OR max(value) OVER (PARTITION BY item_id) <= 0
        ), placed AS (
            SELECT *, sum(n) OVER (PARTITION BY item_id ORDER BY value) AS reach,
                sum(n) OVER (PARTITION BY item_id) / 2 AS middle FROM counted
        )
        SELECT item_id, avg(value) AS value FROM placed
        WHERE middle BETWEEN reach - n AND reach GROUP BY item_id""")
    scratch.run("""
        CREATE TABLE items AS
        FROM (SELECT item_id, bool_or(available) AS available FROM rows GROUP BY item_id)
        LEFT JOIN commonest_title USING (item_id)
        LEFT JOIN commonest_categories USING (item_id)
        LEFT JOIN median_value USING (item_id)""")
