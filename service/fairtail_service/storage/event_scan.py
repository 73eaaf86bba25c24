"""Every event as columns, for training and for the servers' start.

The database joins each column of a stretch of users into one text, which is then parsed. That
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
import pyarrow.compute as pc
import sqlalchemy as sa

from fairtail.arrays import Rows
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
    readers: dict[str, Callable[[str], float]]
    readers = {"type": type_keys.__getitem__, "rating": float, "quantity": float}
    joined = sa.select(*(_joined(connection, events.c[name]) for name in columns))
    stretches, idle = list(_stretches(connection)), SimpleQueue[sa.Connection]()

    def fetch(stretch: sa.ColumnElement[bool]) -> list[Any]:
        taken = idle.get()
        try:
            texts = taken.execute(joined.where(stretch)).one()
        finally:
            idle.put(taken)
        # A column with few distinct values is quicker to look up than to parse.
        return [
            pc.split_pattern([text], "\n").values.dictionary_encode()
            if name in readers
            else np.fromstring(text, _COLUMNS[name], sep="\n")
            for name, text in zip(columns, texts, strict=True)
        ]

    more = min(cpu_count(), _MOST_CONNECTIONS, len(stretches)) - 1
    with _twins(connection, more) as twins, ThreadPoolExecutor(len(twins) + 2) as pool:
        for each in connection, *twins:
            idle.put(each)
        start = 0
        for parts in pool.map(fetch, stretches, buffersize=2 * len(twins) + 4):
            for (name, column), part in zip(columns.items(), parts, strict=True):
                if name in readers:
                    distinct = list(map(readers[name], part.dictionary.to_pylist()))
                    part = np.array(distinct, column.dtype)[part.indices]
                column[start : start + len(part)] = part
            start += len(part)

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


def _joined(connection: sa.Connection, column: sa.Column[Any]) -> sa.ColumnElement[str]:
    # SQLite needs no cast, and takes twice as long with one.
    text = column if connection.dialect.name == "sqlite" else sa.cast(column, sa.Text)
    filled = sa.func.coalesce(text, sa.literal("nan")) if column.nullable else text
    return sa.func.aggregate_strings(filled, "\n")


def _stretches(connection: sa.Connection) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions that divide the events among them, in whole users."""
    key = events.c.user_key
    last = connection.scalar(sa.select(sa.func.max(key))) or 0
    done = 0
    while done < last:
        ahead = sa.select(key).where(key > done).order_by(key).offset(_STRETCH).limit(1)
        end = connection.scalar(ahead) or last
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
