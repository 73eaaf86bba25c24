"""Events from a file or a frame."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypedDict, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtail.arrays import Rows
from fairtail.data.event_types import meaning_of
from fairtail.data.events import NO_TIME, Events
from fairtail.data.fields import check_price, clean_type
from fairtail.errors import BadInput
from fairtail.files.cells import Ambiguous, number_reader
from fairtail.files.choice import choose_event_sources, first_release_sources, time_columns
from fairtail.files.columns import EVENT_FIELDS
from fairtail.files.formats import FileName, open_table
from fairtail.files.reading import JOINT, Progress, Reading, Source
from fairtail.files.scratch import Scratch, open_scratch
from fairtail.files.summary import EXAMPLES, Summary
from fairtail.files.table import Table
from fairtail.files.times import TimeReader
from fairtail.files.typed import frame_table

_FIELDS = ("user_id", "item_id", "time", "type", "rating", "quantity")
_DETAILS = ("price", "order_id")  # No part of an event's identity, and not worth losing it for.
_LISTED = ", ".join(_FIELDS)
_NEVER_PAID = re.compile(
    r"(?i)fail|declin|denied|reject|expired|unpaid|fraud|abandon|draft|trash|error|incomplete"
)


class EventOptions(TypedDict, total=False):
    """The flags of `fairtail import events`. A column is a name, or a position from 1."""

    user: str | int | None
    item: str | int | None
    time: str | int | None
    type: str | int | None
    rating: str | int | None
    quantity: str | int | None
    price: str | int | None
    event_id: str | int | None
    status: str | int | None
    as_type: str | None
    date_format: str | None
    timezone: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None


@dataclass(frozen=True)
class EventRows:
    """Distinct events, in the scratch table `events`: their fields, `event_id`, `price`,
    `order_id` and `line`.
    """

    scratch: Scratch
    summary: Summary
    as_first_read: Callable[[], bool]
    """Fills the scratch table `first_read` with the rows as release 0.1.0 read them, if it read
    them otherwise."""

    def types(self) -> list[tuple[Any, ...]]:
        """Each type with its number of events, the commonest first."""
        return self.scratch.run("SELECT type, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1")

    def first(self, count: int) -> list[tuple[Any, ...]]:
        return self.scratch.run(f"SELECT {_LISTED} FROM events ORDER BY line LIMIT {count}")

    def drop(self, condition: str, reason: str) -> int:
        """Skip the events that meet a SQL condition, and count them."""
        chosen = f"FROM events WHERE {condition}"
        lines = self.scratch.run(f"SELECT line {chosen} ORDER BY line LIMIT {EXAMPLES}")
        count: int = self.scratch.run(f"DELETE {chosen}")[0][0] if lines else 0
        self.summary.skip(reason, count, [line for (line,) in lines])
        return count


def read_events(
    path: FileName,
    *,
    on_summary: Callable[[Summary], object] | None = None,
    **options: Unpack[EventOptions],
) -> Events:
    """Ids are sorted, events keep the file's order, and exact repeats are dropped."""
    with open_events(path, options) as rows:
        if on_summary:
            on_summary(rows.summary)
        return _collect(rows)


def events_from_frame(frame: Any, **options: Unpack[EventOptions]) -> Events:
    """As `read_events`, from a pandas, polars or Arrow table."""
    with _staged(partial(frame_table, frame), options, None) as rows:
        return _collect(rows)


def open_events(
    path: FileName, options: EventOptions, progress: Progress | None = None
) -> AbstractContextManager[EventRows]:
    """As `read_events`, for a file that need not fit in memory."""
    is_name = EVENT_FIELDS.name_test(options)
    table = partial(open_table, path, is_name, options.get("encoding"), options.get("sheet"))
    return _staged(table, options, progress)


@contextmanager
def _staged(
    source: Callable[[Scratch], Table], options: EventOptions, progress: Progress | None
) -> Iterator[EventRows]:
    if unknown := options.keys() - EventOptions.__optional_keys__:
        raise BadInput(f"There is no option {min(unknown)}.")
    with open_scratch() as scratch:
        table = source(scratch)
        candidates = EVENT_FIELDS.candidates(table, options)
        if options.get("time") is None:
            candidates["any_time"], candidates["clock"] = time_columns(table, candidates)
        reading = Reading(table, chain(*candidates.values()), scratch)
        reading.use(choose_event_sources(reading, candidates, options))
        scratch.fill("rows", _usable_rows(reading, options, progress))

        # Where that release found no ids by itself, it was told the columns that are found now.
        first = {field: reading.sources[field] for field in EVENT_FIELDS.required}
        first |= first_release_sources(table, candidates, options)
        first |= {field: reading.sources[field] for field in _DETAILS if field in reading.sources}
        if first == reading.sources:
            scratch.run("DROP TABLE cells")
        rows = EventRows(scratch, reading.summary, partial(_read_again, reading, first, options))
        _drop_exact_repeats(rows)
        if "event_id" in reading.sources:
            _drop_repeats_by_id(rows)
        yield rows


def _read_again(reading: Reading, sources: dict[str, Source], options: EventOptions) -> bool:
    if sources == reading.sources:
        return False
    reading.scratch.run("DROP TABLE IF EXISTS first_read")
    try:
        reading.scratch.fill("first_read", _usable_rows(reading.again(sources), options, None))
    except BadInput:  # Then that release refused the file, and stored none of it.
        return False
    return True


def _usable_rows(
    reading: Reading, options: EventOptions, progress: Progress | None
) -> Iterator[pa.Table]:
    try:
        default_type = clean_type(options.get("as_type") or "")
    except ValueError as error:
        raise BadInput(f"--as-type {error}.") from None
    number = number_reader(
        options.get("decimal"),
        lambda: reading.all_cells("rating", "quantity"),
        reading.table.decimal_point,
    )
    time = TimeReader(
        options.get("date_format"), options.get("timezone"), lambda: reading.all_cells("time")
    )

    amount = number_reader(
        options.get("decimal"), lambda: reading.all_cells("price"), reading.table.decimal_point
    )

    def price(cell: str) -> float | None:
        try:
            return None if (paid := amount(cell)) is None else check_price(paid)
        except Ambiguous as doubt:
            raise ValueError(str(doubt).rstrip(".")) from None

    def type_name(cell: str) -> str | None:
        return clean_type(reading.text(cell) or cell) or None

    for sieve in reading.sieves(progress):
        columns = {"user_id": sieve.ids("user"), "item_id": sieve.ids("item")}
        types = sieve.values("type", type_name, pa.string()).fill_null(default_type)
        if "status" in sieve.cells:
            types = _with_outcomes(types, sieve.values("status", _outcome, pa.string()))
        times = time.read_plain(sieve.cells["time"]) if "time" in sieve.cells else None
        times = sieve.values("time", time, pa.int64()) if times is None else times
        columns |= {
            "time": times.fill_null(NO_TIME),
            "type": types,
            "rating": sieve.values("rating", number, pa.float64()),
            "quantity": sieve.values("quantity", number, pa.float64()),
            "event_id": sieve.ids("event_id", optional=True),
            "price": sieve.values("price", price, pa.float64(), vital=False),
            "order_id": sieve.values("order_id", reading.optional_id, pa.string(), vital=False),
        }
        yield sieve.usable(columns)


def _outcome(statuses: str) -> str | None:
    """The type of an order's row, if the order did not stand.

    >>> [_outcome(status) for status in ("wc-cancelled", "failed", "partially_refunded", "paid")]
    ['refund', 'failed', None, None]
    """
    names = unicodedata.normalize("NFKC", statuses[:200]).split(JOINT)
    if any(meaning_of(name) == "refund" for name in names):
        return "refund"
    return "failed" if any(map(_NEVER_PAID.search, names)) else None


def _with_outcomes(types: pa.Array, outcomes: pa.Array) -> pa.Array:
    """A status is an order's, so it leaves a view or a like as it is."""
    sales = [
        name for name in types.unique().to_pylist() if meaning_of(name) in ("purchase", "other")
    ]
    is_sale = pc.is_in(types, pa.array(sales, pa.string()))
    return pc.if_else(is_sale, pc.coalesce(outcomes, types), types)


def _drop_exact_repeats(rows: EventRows) -> None:
    run = rows.scratch.run
    details = ", ".join(f"arg_min({name}, line) AS {name}" for name in _DETAILS)
    run(f"""CREATE TABLE events AS SELECT {_LISTED}, event_id, {details}, min(line) AS line
            FROM rows GROUP BY ALL""")
    if repeats := rows.summary.taken - run("SELECT count(*) FROM events")[0][0]:
        lines = run(
            f"FROM rows ANTI JOIN events USING (line) SELECT line ORDER BY 1 LIMIT {EXAMPLES}"
        )
        rows.summary.skip("repeats an earlier row", repeats, [line for (line,) in lines])
    run("DROP TABLE rows")


def _drop_repeats_by_id(rows: EventRows) -> None:
    """The rule of the store: one id is one event, and so are equal fields where an id is absent."""
    firsts = "SELECT arg_min(rowid, line) FROM events WHERE event_id IS NOT NULL GROUP BY event_id"
    before = rows.summary.taken
    shared = rows.drop(
        f"event_id IS NOT NULL AND rowid NOT IN ({firsts})", "has the event_id of an earlier row"
    )
    if shared > max(2, before / 10):
        raise BadInput(
            f"{shared:,} rows share their {rows.summary.columns['event_id']} with a different row, "
            "so it is no event id: it may number orders. Pass --event-id none."
        )
    alike = " AND ".join(f"named.{name} IS NOT DISTINCT FROM events.{name}" for name in _FIELDS)
    twins = f"SELECT 1 FROM events named WHERE named.event_id IS NOT NULL AND {alike}"
    rows.drop(f"event_id IS NULL AND EXISTS ({twins})", "repeats a row that has an event_id")


def _collect(rows: EventRows) -> Events:
    table = rows.scratch.table(f"SELECT {_LISTED} FROM events ORDER BY line")
    (user_ids, user), (item_ids, item), (type_names, types) = (
        _numbered(table[name]) for name in ("user_id", "item_id", "type")
    )
    rating, quantity = (table[name].to_numpy().astype(np.float32) for name in _FIELDS[-2:])
    time = table["time"].to_numpy().copy()
    return Events(user_ids, item_ids, type_names, user, item, types, time, rating, quantity)


def _numbered(column: pa.ChunkedArray) -> tuple[list[str], Rows]:
    names = column.unique().sort()
    return names.to_pylist(), pc.index_in(column, names).to_numpy().copy()
