"""A catalogue from a file or a frame."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypedDict, Unpack

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from fairtail.data import fields
from fairtail.data.catalogue import Item
from fairtail.errors import BadInput
from fairtail.files.categories import split_categories
from fairtail.files.cells import MISSING, number_reader
from fairtail.files.choice import choose_item_sources
from fairtail.files.column_names import BRAND_FIELDS, bare_name
from fairtail.files.columns import ITEM_FIELDS, NO_COLUMN, find_column
from fairtail.files.formats import FileName, open_table
from fairtail.files.reading import JOINT, NOT_DATA, Progress, Reading, Sieve
from fairtail.files.scratch import Scratch, open_scratch, rows_of
from fairtail.files.summary import Summary
from fairtail.files.table import Table
from fairtail.files.typed import frame_table

_YES = "true t yes y ja oui si sí wahr vrai verdadero"
_NO = "false f no n nein non falsch faux falso"
_ON_OFFER = """available instock active backorder onbackorder preorder limitedavailability lowstock
publish published enabled visible live"""
_WITHDRAWN = """unavailable notavailable outofstock soldout inactive discontinued draft archived
unlisted unpublished hidden disabled private trash deleted notvisibleindividually"""
_TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_STATES = dict.fromkeys(_ON_OFFER.split(), True) | dict.fromkeys(_WITHDRAWN.split(), False)
_ANSWERS = _TRUTHS | _STATES
_WHETHER_HIDDEN = (
    _STATES | {"1": False, "0": True} | {word: not yes for word, yes in _TRUTHS.items()}
)
_WHETHER_PUBLISHED = _ANSWERS | {"1": True, "0": False, "-1": False, "2": False}
"""WooCommerce's draft is -1, and Magento's disabled is 2."""


class ItemOptions(TypedDict, total=False):
    """The flags of `fairtail import items`. A column is a name, or a position from 1."""

    item: str | int | None
    title: str | int | None
    categories: str | int | None
    value: str | int | None
    available: str | int | None
    attribute: Sequence[str | int] | str | None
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
        query = "SELECT item_id, title, categories, value, available, attributes FROM items"
        for batch in self.scratch.batches(f"{query} ORDER BY item_id"):
            yield {
                item_id: Item(
                    title,
                    tuple(orjson.loads(names or "[]")),
                    value,
                    available,
                    orjson.loads(named or "{}"),
                )
                for item_id, title, names, value, available, named in rows_of(batch)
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
    if unknown := options.keys() - ItemOptions.__optional_keys__:
        raise BadInput(f"There is no option {min(unknown)}.")
    asked = options.get("attribute") or []
    asked = [asked] if isinstance(asked, str) else asked
    with open_scratch() as scratch:
        table = source(scratch)
        candidates = ITEM_FIELDS.candidates(table, options)
        attributes = _attribute_columns(table, asked)
        if NO_COLUMN in asked:
            candidates |= {field: [] for field in ("attributes", *BRAND_FIELDS)}
        reading = Reading(table, chain(*candidates.values(), attributes.values()), scratch)
        reading.use(choose_item_sources(reading, candidates, options, attributes))
        scratch.fill("rows", _usable_rows(reading, options, progress))
        scratch.run("DROP TABLE cells")
        _merge(scratch)
        yield ItemRows(scratch, reading.summary)


def _attribute_columns(table: Table, asked: Sequence[str | int]) -> dict[str, int]:
    """By attribute: the columns asked for, and the keys of a JSON object called `attributes`."""
    names = [table.label(column) for column in range(table.width)]
    columns = [at for at, name in enumerate(names) if name.startswith("attributes.")]
    columns = columns[: 0 if NO_COLUMN in asked else fields.MAX_ATTRIBUTES]
    columns += [at for wanted in asked for at in find_column(table, "attribute", str(wanted))]
    try:
        return {
            fields.clean_attribute_name(
                bare_name(names[at].removeprefix("attributes.")).replace(":", " ")
            ): at
            for at in columns
        }
    except ValueError as error:
        raise BadInput(f"An attribute {error}. Rename its column.") from None


def _usable_rows(
    reading: Reading, options: ItemOptions, progress: Progress | None
) -> Iterator[pa.Table]:
    number = number_reader(
        options.get("decimal"), lambda: reading.all_cells("value"), reading.table.decimal_point
    )
    commas = not any("|" in cell for cell in reading.all_cells("categories"))

    def title(cell: str) -> str | None:
        return fields.clean_title(reading.text(cell)) or None

    def categories(cells: str) -> str | None:
        names = (split_categories(reading.text(cell), commas) for cell in cells.split(JOINT))
        cleaned = fields.clean_categories(chain(*names))
        return orjson.dumps(cleaned).decode() if cleaned else None

    for sieve in reading.sieves(progress):
        columns = {
            "item_id": sieve.ids("item"),
            "title": sieve.values("title", title, pa.string(), vital=False),
            "categories": sieve.values("categories", categories, pa.string(), vital=False),
            "value": sieve.values("value", number, pa.float64(), vital=False),
            "available": _available(sieve),
            "attributes": _attributes(reading, sieve),
        }
        yield sieve.usable(columns)


def _available(sieve: Sieve) -> pa.Array:
    """No if any column says so."""
    readers: dict[str, Callable[[str], bool | None]] = {
        "available": _in_stock,
        "published": partial(_on_offer, _WHETHER_PUBLISHED),
        "hidden": partial(_on_offer, _WHETHER_HIDDEN),
        "state": partial(_on_offer, _ANSWERS),
    }
    answers = (
        sieve.values(field, read, pa.bool_(), vital=False) for field, read in readers.items()
    )
    return pc.min_element_wise(*(answer.cast(pa.int8()) for answer in answers)).cast(pa.bool_())


def _word(cell: str) -> str:
    """
    >>> [_word(cell) for cell in ("Out of stock", "https://schema.org/InStock", "'-1", "1.0")]
    ['outofstock', 'instock', '-1', '1']
    """
    text = unicodedata.normalize("NFKC", cell).strip().lower().rpartition("schema.org/")[2]
    return re.sub(r"\.0$|(?!-\d)[\W_]", "", text)


def _in_stock(cell: str) -> bool | None:
    """
    >>> [_in_stock(cell) for cell in ("1.200", "-3", "Out of stock", "preorder", "")]
    [True, False, False, True, None]
    """
    text = cell.strip().lower()
    if text in MISSING:
        return None
    if re.fullmatch(r"-?\d[\d.,\s]*", text):  # A stock count, whichever way its marks are read.
        return not text.startswith("-") and bool(re.search("[1-9]", text))
    if (answer := _ANSWERS.get(_word(text))) is None:
        raise ValueError("is not yes, no or a stock count")
    return answer


def _on_offer(answers: dict[str, bool], cells: str) -> bool | None:
    """A column called `status` or `published` may be about something else, such as a year. So a
    cell that is no known answer is passed over.
    """
    words = map(_word, cells.split(JOINT))
    return min((answers[word] for word in words if word in answers), default=None)


def _attributes(reading: Reading, sieve: Sieve) -> pa.Array:
    """As JSON objects. A column of its own outranks the same name in a column of objects."""

    def from_object(cell: str) -> dict[str, str]:
        try:
            return fields.clean_attributes(orjson.loads(reading.text(cell) or "{}"))
        except orjson.JSONDecodeError:
            raise ValueError("is not a JSON object") from None

    def from_text(name: str, cell: str) -> dict[str, str]:
        return fields.clean_attributes({name: reading.text(cell)})

    def members(read: Callable[[str], dict[str, str]], cell: str) -> str:
        return "".join(f"{_json(name)}:{_json(text)}," for name, text in read(cell).items())

    readers = {"attributes": from_object} | {
        field: partial(from_text, field.removeprefix("attribute "))
        for field in sieve.cells
        if field.startswith("attribute ")
    }
    parts = (
        sieve.values(field, partial(members, read), pa.string(), vital=False).fill_null("")
        for field, read in readers.items()
    )
    joined = pc.utf8_rtrim(pc.binary_join_element_wise(*parts, ""), ",")
    return pc.if_else(pc.equal(joined, ""), None, pc.binary_join_element_wise("{", joined, "}", ""))


def _json(text: str) -> str:
    return orjson.dumps(text).decode()


def _merge(scratch: Scratch) -> None:
    """In steps that can each spill to disk, which DuckDB's own `mode` and `median` cannot."""
    for name in "title", "categories", "attributes":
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
        LEFT JOIN commonest_attributes USING (item_id)
        LEFT JOIN median_value USING (item_id)""")
