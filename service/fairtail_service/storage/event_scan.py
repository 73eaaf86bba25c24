"""Every event as columns, for training and for the servers' start.

The database joins the events of a stretch of users into a few texts, which are then parsed. That
makes no Python object for a row, and is quicker and far smaller than fetching rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from queue import SimpleQueue
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from fairtail.arrays import Counts, Rows
from fairtail.compute import cpu_count
from fairtail.data.events import Events
from fairtail_service.storage.changes import latest_revision
from fairtail_service.storage.database import reading
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.items import item_keys
from fairtail_service.storage.users import user_keys

_STRETCH = 200_000  # Events.
_MOST_CONNECTIONS = 4
_COLUMNS = {
    "user_key": np.int32,
    "item_key": np.int32,
    "time": np.int64,
    "type": np.int32,
    "rating": np.float32,
    "quantity": np.float32,
}


def load_events(connection: sa.Connection) -> Events:
    """`user_ids` are the users' keys as text, so that no model holds a real one.

    Rows follow the order of the real ids: the same data gives the same model, however it arrived.
    """
    scanned, keys = scan_events(connection), user_keys(connection)
    type_keys = {name: key for key, name in enumerate(scanned.type_names)}
    return replace(
        scanned,
        user_ids=[str(keys[user_id]) for user_id in _renumber(scanned.user, keys)],
        item_ids=_renumber(scanned.item, item_keys(connection)),
        type_names=_renumber(scanned.type, type_keys),
    )


def scan_events(connection: sa.Connection) -> Events:
    """The rows of users and items are their keys, and their ids are left blank."""
    total = connection.execute(sa.select(sa.func.count()).select_from(events)).scalar_one()
    columns: dict[str, Any] = {name: np.empty(total, kind) for name, kind in _COLUMNS.items()}
    type_keys: dict[str, int] = defaultdict(count().__next__)
    joined, idle = _joined(connection), SimpleQueue[sa.Connection]()

    def run(query: sa.Executable) -> Any:
        taken = idle.get()
        try:
            return taken.execute(query).first()
        finally:
            idle.put(taken)

    def fetch(stretch: sa.ColumnElement[bool]) -> tuple[list[Counts], pa.DictionaryArray]:
        *numbers, rest = run(joined.where(stretch))
        # The rest has few distinct values, so looking them up beats parsing.
        return (
            [np.fromstring(text, np.int64, sep="\n") for text in numbers],
            pc.split_pattern([rest], "\n").values.dictionary_encode(),
        )

    more = min(cpu_count(), _MOST_CONNECTIONS, total // _STRETCH + 1) - 1
    with _twins(connection, more) as twins, ThreadPoolExecutor(len(twins) + 2) as pool:
        for each in connection, *twins:
            idle.put(each)
        start = 0
        for (pair, time), rest in pool.map(fetch, _stretches(run), buffersize=2 * len(twins) + 4):
            # A bare type is padded, so that every text starts with the same three fields.
            texts = (f"{text}\tnan\tnan".split("\t") for text in rest.dictionary.to_pylist())
            distinct = np.array([(type_keys[t[0]], float(t[1]), float(t[2])) for t in texts])
            parts = pair >> 32, pair & 0xFFFFFFFF, time, *(c[rest.indices] for c in distinct.T)
            for column, part in zip(columns.values(), parts, strict=True):
                column[start : start + len(time)] = part
            start += len(time)

    user, item = columns.pop("user_key"), columns.pop("item_key")
    user_ids, item_ids = ([""] * (int(keys.max(initial=0)) + 1) for keys in (user, item))
    return Events(user_ids, item_ids, list(type_keys), user, item, **columns)


@contextmanager
def _twins(connection: sa.Connection, most: int) -> Iterator[list[sa.Connection]]:
    """More connections that see the same events, since SQLite scans in the thread that asks.

    Every write of events bumps the revision, so one that opened after a write is left out.
    """
    with ExitStack() as stack:
        most *= connection.dialect.name == "sqlite"
        opened = [stack.enter_context(reading(connection.engine)) for _ in range(most)]
        yield [twin for twin in opened if latest_revision(twin) == latest_revision(connection)]


def _joined(connection: sa.Connection) -> sa.Select[*tuple[Any, ...]]:
    """Three texts with a line for each event, since each further text would slow the scan.

    The last has the type and then, if the event has either, its rating and quantity after tabs.
    """
    column, is_sqlite = events.c, connection.dialect.name == "sqlite"
    rating, quantity = (
        sa.func.coalesce(sa.cast(number, sa.Text), "nan")
        for number in (column.rating, column.quantity)
    )
    bare = column.rating.is_(None) & column.quantity.is_(None)
    rest = sa.case((bare, column.type), else_=column.type + "\t" + rating + "\t" + quantity)
    numbers = column.user_key * sa.literal(1 << 32, sa.BigInteger) + column.item_key, column.time
    # SQLite needs no cast, and takes twice as long with one.
    texts = (number if is_sqlite else sa.cast(number, sa.Text) for number in numbers)
    return sa.select(*(sa.func.aggregate_strings(text, "\n") for text in (*texts, rest)))


def _stretches(run: Callable[[sa.Executable], Any]) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions that divide the events among them, in whole users."""
    key = events.c.user_key
    last, done = run(sa.select(sa.func.max(key)))[0] or 0, 0
    while done < last:
        ahead = sa.select(key).where(key > done).order_by(key).offset(_STRETCH).limit(1)
        (end,) = run(ahead) or [last]
        yield key.between(done + 1, end)
        done = end


def _renumber(column: Rows, keys: Mapping[str, int]) -> list[str]:
    """Turn keys into rows, in place. Gives the name of each row: those in use, sorted."""
    used = np.zeros(max(keys.values(), default=0) + 1, np.bool_)
    used[column] = True
    names = sorted(name for name, key in keys.items() if used[key])
    rows = np.zeros(len(used), np.int32)
    rows[[keys[name] for name in names]] = np.arange(len(names))
    column[:] = rows[column]
    return names
