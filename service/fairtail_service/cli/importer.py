"""What the import commands do, and what they say of it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from fairtail.data.event_types import DESCRIPTIONS, meaning_of
from fairtail.data.events import NO_TIME
from fairtail.errors import BadInput
from fairtail.files.event_file import EventOptions, EventRows, open_events
from fairtail.files.item_file import ItemOptions, open_items
from fairtail.files.reading import Progress
from fairtail_service.cli.opening import opened
from fairtail_service.cli.progress import stages
from fairtail_service.cli.tables import print_table
from fairtail_service.errors import Busy
from fairtail_service.storage.database import patiently
from fairtail_service.storage.event_import import import_events
from fairtail_service.storage.first_release import STORED_EARLIER, drop_stored_earlier
from fairtail_service.storage.imports import Import, list_imports
from fairtail_service.storage.item_import import count_absent, import_items
from fairtail_service.storage.undo import undo_import

_SHOWN = 10
_TYPES_SHOWN = 40
_WAIT_SECONDS = 60


def run_event_import(file: Path, options: EventOptions, *, dry_run: bool) -> None:
    with ExitStack() as stack:
        with stages() as show:
            rows = stack.enter_context(open_events(file, options, partial(show, "reading")))
            types = rows.types()
            if not dry_run:
                entry = _write(partial(_store_events, rows, partial(show, "storing")))
        print(rows.summary)
        _print_types(types)
        if dry_run:
            first = [(*row[:2], _time(row[2]), *row[3:]) for row in rows.first(_SHOWN)]
            _print_table(("user", "item", "time (UTC)", "type", "rating", "quantity"), first)
            print("Nothing was stored.")
            return
    earlier = rows.summary.skipped.get(STORED_EARLIER)
    known = entry.rows - entry.added + (earlier.count if earlier else 0)
    print(f"Added {entry.added:,} events; {known:,} were stored already.")
    if earlier:
        print("To have the rows of release 0.1.0 read anew, undo its import and import again.")
    if entry.disputed:
        print(f"Of those, {entry.disputed:,} have the same id but other fields here than stored.")
    _print_way_back(entry)


def _store_events(rows: EventRows, progress: Progress, connection: sa.Connection) -> Import:
    drop_stored_earlier(connection, rows)
    return import_events(connection, rows, progress)


def run_item_import(file: Path, options: ItemOptions, *, sync: bool, dry_run: bool) -> None:
    with ExitStack() as stack:
        with stages() as show:
            rows = stack.enter_context(open_items(file, options, partial(show, "reading")))
        print(rows.summary)
        if dearest := rows.dearest(_SHOWN):
            print("The highest values, where fees and postage show up:")
            _print_table(("value", "item", "title"), dearest)
        if sync and rows.may_lack_items:
            raise BadInput(
                "--sync would mark the items of the skipped rows as unavailable. "
                "Mend those rows, or import without --sync."
            )
        if dry_run:
            print(f"The file has {len(rows):,} items. Nothing was stored.")
            return
        entry, absent = _write(
            lambda connection: (import_items(connection, rows, sync=sync), count_absent(connection))
        )
    print(f"Stored {entry.rows:,} items, {entry.added:,} of them new.")
    if sync:
        print(f"{absent:,} stored items are not in the file, and are now unavailable.")
    _print_way_back(entry)


def run_undo(number: int | None) -> None:
    entry, events, users, items = _write(partial(undo_import, import_id=number))
    print(f"Undid import {entry.id}, of {entry.kind} from {entry.file}.")
    print(f"Removed {events:,} events, {users:,} users and {items:,} items.")
    if events:
        print("Models trained since then have learnt from them: run `fairtail train`.")


def show_imports() -> None:
    with opened() as (_, database), database.read() as connection:
        entries = list_imports(connection)
    if not entries:
        print("Nothing has been imported. Start with `fairtail import events FILE`.")
        return
    rows = [(e.id, _time(e.time), e.kind, e.rows, e.added, e.state, e.file) for e in entries]
    _print_table(("import", "time (UTC)", "kind", "rows", "new", "state", "file"), rows)


def _write[T](work: Callable[[sa.Connection], T]) -> T:
    """In one transaction, waiting for its turn if another import is under way."""
    with opened() as (_, database):

        def attempt() -> T:
            with database.write() as connection:
                return work(connection)

        return patiently(attempt, _WAIT_SECONDS, Busy)


def _print_types(counts: Sequence[tuple[str, int]]) -> None:
    shown = counts[:_TYPES_SHOWN]
    rows = [(name or "(none)", count, DESCRIPTIONS[meaning_of(name)]) for name, count in shown]
    _print_table(("type", "events", "read as"), rows)
    if len(counts) > len(shown):
        print(f"  and {len(counts) - len(shown):,} rarer types")


def _print_way_back(entry: Import) -> None:
    print(f"To take this import back: fairtail import undo {entry.id}")


def _time(milliseconds: int) -> str | None:
    if milliseconds == NO_TIME:
        return None
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds):%Y-%m-%d %X}"


def _print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print_table(header, ([_cell(value) for value in row] for row in rows), indent="  ")


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,.12g}"
    text = str(value or "")
    return text if text.isprintable() else ascii(text)
