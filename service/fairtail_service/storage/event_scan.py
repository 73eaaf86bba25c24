"""Every event as columns, for training and for the servers' start.

The database joins each column of a stretch of users into one text, which is then parsed. That
makes no Python object for a row, and is quicker and far smaller than fetching rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import sqlalchemy as sa

from fairtail.arrays import Rows
from fairtail.data.events import Events
from fairtail_service.storage.event_rows import events
from fairtail_service.storage.items import item_keys
from fairtail_service.storage.users import user_keys

_STRETCH = 200_000  # Events.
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
    readers = {"type": type_keys.__getitem__, "rating": cache(float), "quantity": cache(float)}

    def parse(texts: Sequence[str], start: int) -> int:
        for (name, column), text in zip(columns.items(), texts, strict=True):
            if name in readers:  # Few distinct values, so looking them up beats parsing.
                values = np.fromiter(map(readers[name], text.split("\n")), column.dtype)
            else:
                values = np.fromstring(text, column.dtype, sep="\n")
            column[start : start + len(values)] = values
        return start + len(values)

    joined = sa.select(*(_joined(connection, events.c[name]) for name in columns))
    with ThreadPoolExecutor(1) as parser:  # Works on one stretch while the next is fetched.
        parsed = parser.submit(lambda: 0)
        for stretch in _stretches(connection):
            texts = connection.execute(joined.where(stretch)).one()
            parsed = parser.submit(parse, texts, parsed.result())
        parsed.result()

    user, item = columns.pop("user_key"), columns.pop("item_key")
    user_ids, item_ids = ([""] * (int(keys.max(initial=0)) + 1) for keys in (user, item))
    return Events(user_ids, item_ids, list(type_keys), user, item, **columns)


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
