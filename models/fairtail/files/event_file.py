"""Events from a file or a frame."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairtail.arrays import Rows
from fairtail.data.events import NO_TIME, Events
from fairtail.data.fields import clean_type
from fairtail.errors import BadInput
from fairtail.files.cells import number_reader
from fairtail.files.columns import EVENT_FIELDS
from fairtail.files.formats import FileName, open_table
from fairtail.files.reading import Progress, Reading
from fairtail.files.scratch import Scratch, open_scratch
from fairtail.files.summary import EXAMPLES, Summary
from fairtail.files.table import Table
from fairtail.files.times import TimeReader
from fairtail.files.typed import frame_table

_FIELDS = ("user_id", "item_id", "time", "type", "rating", "quantity")
_LISTED = ", ".join(_FIELDS)


class EventOptions(TypedDict, total=False):
    """The flags of `fairtail import events`. A column is a name, or a position from 1."""

    user: str | int | None
    item: str | int | None
    time: str | int | None
    type: str | int | None
    rating: str | int | None
    quantity: str | int | None
    event_id: str | int | None
    as_type: str | None
    date_format: str | None
    timezone: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None


@dataclass(frozen=True)
class EventRows:
    """Distinct events, in the scratch table `events`: their fields, `event_id` and `line`."""

    scratch: Scratch
    summary: Summary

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
        reading = Reading(table, EVENT_FIELDS.choose(table, options), scratch)
        scratch.fill("rows", _usable_rows(reading, options, progress))
        rows = EventRows(scratch, reading.summary)
        _drop_exact_repeats(rows)
        if "event_id" in reading.columns:
            _drop_repeats_by_id(rows)
        yield rows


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

    def type_name(cell: str) -> str | None:
        return clean_type(reading.text(cell)) or None

    for sieve in reading.sieves(progress):
        columns = {"user_id": sieve.ids("user"), "item_id": sieve.ids("item")}
        times = time.read_plain(sieve.cells["time"]) if "time" in sieve.cells else None
        times = sieve.values("time", time, pa.int64()) if times is None else times
        columns |= {
            "time": times.fill_null(NO_TIME),
            "type": sieve.values("type", type_name, pa.string()).fill_null(default_type),
            "rating": sieve.values("rating", number, pa.float64()),
            "quantity": sieve.values("quantity", number, pa.float64()),
            "event_id": sieve.ids("event_id", optional=True),
        }
        yield sieve.usable(columns)


def _drop_exact_repeats(rows: EventRows) -> None:
    run = rows.scratch.run
    run(f"""CREATE TABLE events AS SELECT {_LISTED}, event_id, min(line) AS line
            FROM rows GROUP BY ALL""")
    if repeats := rows.summary.taken - run("SELECT count(*) FROM events")[0][0]:
        lines = run(
            f"FROM rows ANTI JOIN events USING (line) SELECT line ORDER BY 1 LIMIT {EXAMPLES}"
        )
        rows.summary.skip("repeats an earlier row", repeats, [line for (line,) in lines])
    run("DROP TABLE rows")


def _drop_repeats_by_id(rows: EventRows) -> None:
    """The rule of the store: one id is one event, and so are equal fields where an id is absent."""
    firsts = "SELECT min(line) FROM events WHERE event_id IS NOT NULL GROUP BY event_id"
    before = rows.summary.taken
    shared = rows.drop(
        f"event_id IS NOT NULL AND line NOT IN ({firsts})", "has the event_id of an earlier row"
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
