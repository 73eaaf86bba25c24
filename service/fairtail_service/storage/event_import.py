"""Storing a file's events. The file has been read and checked before the database is locked."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fairtail.files.event_file import EventRows
from fairtail.files.reading import Progress
from fairtail.files.scratch import Scratch, rows_of
from fairtail_service.errors import Busy
from fairtail_service.storage import bulk, imports, locks
from fairtail_service.storage.bulk import Row
from fairtail_service.storage.changes import latest_revision, record, since
from fairtail_service.storage.event_rows import (
    COLUMNS,
    FIELDS,
    PLACE,
    SERIAL,
    events,
    execute_for_each,
    find_originals,
    rows_at,
    rows_named,
)
from fairtail_service.storage.import_keys import claim_keys
from fairtail_service.storage.items import items
from fairtail_service.storage.users import erased_until, users


def import_events(
    connection: sa.Connection, rows: EventRows, progress: Progress = lambda done: None
) -> imports.Import:
    """Add the events that are new. Those of erased users join the summary's skipped rows."""
    locks.file_import(connection)
    posted = _PostedMeanwhile(connection)
    _drop_erased(connection, rows)
    may_be_stored = _may_be_stored(connection)
    _give_keys(connection, rows.scratch, users, "user")
    _give_keys(connection, rows.scratch, items, "item")

    total, before = rows.summary.taken, imports.last_serial(connection)
    held = np.zeros(before + total + 1, np.bool_)
    done = added = disputed = 0
    for doubtful, condition in (True, may_be_stored), (False, f"NOT ({may_be_stored})"):
        for batch in _keyed(rows.scratch, condition):
            done += len(batch)
            if doubtful:
                candidates = list(rows_of(batch))
                stored = rows_at(connection, candidates) + rows_named(connection, candidates)
                originals = list(find_originals(candidates, stored))
                for row, original in zip(candidates, originals, strict=True):
                    if original and original[SERIAL] > 0:
                        held[original[SERIAL]] = True
                        disputed += original[FIELDS] != row[FIELDS]
                batch = batch.filter([original is None for original in originals])
            _insert(connection, batch, first_serial=before + added + 1)
            added += len(batch)
            progress(done / total)
            posted.catch_up()

    # Nearly all the doubles go before live writes are held up.
    doubles = posted.remove_doubles(before)
    locks.live_write(connection)
    doubles += posted.remove_doubles(before)
    held[before + 1 :] = True
    name = rows.summary.name
    entry = imports.add_import(connection, "events", name, total, added - doubles, disputed)
    imports.save_serials(connection, entry.id, held[: before + added + 1])
    if entry.added:
        record(connection, "reload")
    return entry


class _PostedMeanwhile:
    """The live events that arrive during an import, on PostgreSQL. They cannot see its rows."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._revision = latest_revision(connection)
        self._places: list[Row] = []

    def catch_up(self) -> None:
        """Call this often, since the log keeps only the latest changes."""
        changes = since(self._connection, self._revision)
        if changes is None:
            raise Busy
        for self._revision, kind, payload in changes:
            if kind == "events":
                self._places += (tuple(event[PLACE]) for event in payload["events"])

    def remove_doubles(self, last_earlier_serial: int) -> int:
        """Delete the import's rows that repeat those events, and give their number."""
        self.catch_up()
        near, self._places = rows_at(self._connection, self._places), []
        live = [row for row in near if row[SERIAL] < 0]
        alike = {*near, *rows_named(self._connection, live)}
        ours = [row for row in alike if row[SERIAL] > last_earlier_serial]
        pairs = zip(ours, find_originals(ours, live), strict=True)
        doubles = [row for row, original in pairs if original and original[SERIAL] < 0]
        execute_for_each(self._connection, events.delete(), doubles)
        return len(doubles)


def _distinct(scratch: Scratch, column: str) -> Iterator[list[str]]:
    for batch in scratch.batches(f"SELECT DISTINCT {column} FROM events ORDER BY 1"):
        yield batch[0].to_pylist()


def _drop_erased(connection: sa.Connection, rows: EventRows) -> None:
    erased: dict[str, int] = {}
    for user_ids in _distinct(rows.scratch, "user_id"):
        erased |= erased_until(connection, user_ids)
    if erased:
        rows.scratch.fill("erased", [pa.table({"id": [*erased], "until": [*erased.values()]})])
        earlier = "time <= (SELECT until FROM erased WHERE id = user_id)"  # Undated ones too.
        rows.drop(earlier, "belongs to a user who was erased")


def _may_be_stored(connection: sa.Connection) -> str:
    """A condition on the file's events. The rest need no look-up, which saves most of the time."""
    last_user = connection.scalar(sa.select(sa.func.max(users.c.key))) or 0
    any_id = sa.select(events.c.event_id).where(events.c.event_id.is_not(None)).limit(1)
    by_id = " OR event_id IS NOT NULL" if connection.scalar(any_id) else ""
    return f"user_key <= {last_user}{by_id}"


def _give_keys(connection: sa.Connection, scratch: Scratch, table: sa.Table, name: str) -> None:
    scratch.run(f"CREATE OR REPLACE TABLE {name}_keys ({name}_id TEXT, {name}_key BIGINT)")
    for ids in _distinct(scratch, f"{name}_id"):
        keys = claim_keys(connection, table, ids)
        scratch.fill(f"{name}_keys", [pa.table({"id": [*keys], "key": [*keys.values()]})])


def _keyed(scratch: Scratch, condition: str) -> Iterator[pa.RecordBatch]:
    """In the order of the table's index, where the database is quickest."""
    return scratch.batches(f"""
        SELECT {", ".join(COLUMNS[:SERIAL])}
        FROM events JOIN user_keys USING (user_id) JOIN item_keys USING (item_id)
        WHERE {condition} ORDER BY user_key, item_key, time""")


def _insert(connection: sa.Connection, batch: pa.RecordBatch, first_serial: int) -> None:
    batch = batch.append_column("serial", pa.array(np.arange(len(batch)) + first_serial))
    names = [name for name in COLUMNS if batch[name].null_count < len(batch)]
    if names:
        bulk.insert(connection, events, names, rows_of(batch.select(names)))
