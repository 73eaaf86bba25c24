"""Many rows at a time, straight through the driver: SQLAlchemy's work per row would dominate.

Users and items alike are stored by key: a small number for each id, which is never reused.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

import orjson
import sqlalchemy as sa

from fairtail_service.storage.database import upsert

Row = tuple[Any, ...]

_ROWS_IN_A_STATEMENT = 100


def insert(
    connection: sa.Connection, table: sa.Table, names: Sequence[str], rows: Iterable[Row]
) -> None:
    target = f"{table.name} ({', '.join(names)})"
    with closing(cursor_of(connection)) as cursor:
        if connection.dialect.name != "sqlite":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return
        # OR FAIL spares SQLite a journal for each statement. A failure ends the transaction anyway.
        marks = f"({','.join('?' * len(names))})"
        values = chain.from_iterable(rows)
        while part := list(islice(values, _ROWS_IN_A_STATEMENT * len(names))):
            listing = ",".join([marks] * (len(part) // len(names)))
            cursor.execute(f"INSERT OR FAIL INTO {target} VALUES {listing}", part)


def lookup(
    connection: sa.Connection,
    table: sa.Table,
    by: Sequence[str],
    keys: Sequence[Row],
    names: Sequence[str],
    also: str = "TRUE",
) -> list[Row]:
    """The named columns of the rows whose indexed `by` columns hold one of the keys.

    `also` is a further condition on them, in SQL.
    """
    if not keys:
        return []
    columns = ", ".join(f"t.{name}" for name in names)
    if connection.dialect.name == "sqlite":
        parts = [f"json_extract(k.value, '$[{at}]')" for at in range(len(by))]
        if len(by) == 1:  # Bare values spare SQLite a parse of each key.
            parts, keys = ["k.value"], [key for (key,) in keys]
        match = " AND ".join(f"t.{name} = {part}" for name, part in zip(by, parts, strict=True))
        query = f"""SELECT {columns} FROM json_each(?) k CROSS JOIN {table.name} t
            WHERE {match} AND {also}"""
    else:
        match = " AND ".join(
            f"t.{name} = (k.value ->> {at})::{table.c[name].type}" for at, name in enumerate(by)
        )
        # OFFSET 0 keeps the planner to the index, whatever it believes of a table being filled.
        query = f"""SELECT t.* FROM jsonb_array_elements(%s::jsonb) k,
            LATERAL (SELECT {columns} FROM {table.name} t WHERE {match} AND {also} OFFSET 0) t"""
    with closing(cursor_of(connection)) as cursor:
        rows: list[Row] = cursor.execute(query, [orjson.dumps(keys).decode()]).fetchall()
    return rows


def listed(connection: sa.Connection, values: Sequence[str] | Sequence[int]) -> sa.Select[Any]:
    """A query that yields the values. It takes one parameter, however many they are."""
    text = sa.literal(orjson.dumps(values).decode())
    if connection.dialect.name == "sqlite":
        return sa.select(sa.func.json_each(text).table_valued("value").c.value)
    value = sa.func.json_array_elements_text(sa.cast(text, sa.JSON))
    return sa.select(value if values and isinstance(values[0], str) else value.cast(sa.BigInteger))


def cursor_of(connection: sa.Connection) -> Any:
    return connection.connection.cursor()


def all_keys(connection: sa.Connection, table: sa.Table) -> dict[str, int]:
    with closing(cursor_of(connection)) as cursor:
        return dict(cursor.execute(f"SELECT id, key FROM {table.name}").fetchall())


def find_keys(connection: sa.Connection, table: sa.Table, ids: Iterable[str]) -> dict[str, int]:
    return dict(lookup(connection, table, ["id"], list(zip(ids)), ["id", "key"]))


def ensure_keys(connection: sa.Connection, table: sa.Table, ids: Iterable[str]) -> dict[str, int]:
    """Ids that have no key get one, in the order given."""
    distinct = dict.fromkeys(ids)
    keys = find_keys(connection, table, distinct)
    if new := [name for name in distinct if name not in keys]:
        rows = listed(connection, new).where(sa.true())  # SQLite's grammar needs a WHERE.
        connection.execute(
            upsert(connection, table).from_select(["id"], rows).on_conflict_do_nothing()
        )
        keys |= find_keys(connection, table, new)
    return keys
