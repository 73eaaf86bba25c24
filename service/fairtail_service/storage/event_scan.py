"""Every event as columns, for training and for the servers' start.

The database joins each column of a stretch of users into one text, which NumPy parses. That makes
no Python object for a row or a number, and is several times as fast as fetching rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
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
_NUMBERS = {
    "user_key": np.int32,
    "item_key": np.int32,
    "time": np.int64,
    "rating": np.float32,
    "quantity": np.float32,
}


def load_events(connection: sa.Connection) -> Events:
    """`user_ids` are the users' keys as text, so that no model holds a real one.

    Rows follow the order of the real ids: the same data gives the same model, however it arrived.
    """
    total = connection.execute(sa.select(sa.func.count()).select_from(events)).scalar_one()
    columns: dict[str, Any] = {name: np.empty(total, kind) for name, kind in _NUMBERS.items()}
    types = np.empty(total, np.int32)
    type_keys: dict[str, int] = defaultdict(count().__next__)
    done = 0
    for stretch in _stretches(connection):
        texts = connection.execute(_JOINED.where(stretch)).one()._asdict()
        part = slice(done, done + texts["size"])
        for name, kind in _NUMBERS.items():
            columns[name][part] = np.fromstring(texts[name], kind, sep="\n")
        types[part] = np.fromiter(map(type_keys.__getitem__, texts["type"].split("\n")), np.int32)
        done = part.stop

    keys = user_keys(connection)
    user_ids = _renumber(columns["user_key"], keys)
    return Events(
        user_ids=[str(keys[user_id]) for user_id in user_ids],
        item_ids=_renumber(columns["item_key"], item_keys(connection)),
        type_names=_renumber(types, type_keys),
        user=columns["user_key"],
        item=columns["item_key"],
        type=types,
        time=columns["time"],
        rating=columns["rating"],
        quantity=columns["quantity"],
    )


def _joined(name: str) -> sa.Label[str]:
    text: sa.ColumnElement[str] = sa.cast(events.c[name], sa.Text)
    if events.c[name].nullable:
        text = sa.func.coalesce(text, "nan")
    return sa.func.aggregate_strings(text, "\n").label(name)


_JOINED = sa.select(sa.func.count().label("size"), *map(_joined, [*_NUMBERS, "type"]))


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
