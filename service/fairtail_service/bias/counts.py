"""Live counts in SQL.

Workers add *pending* rows. The roll-up moves each into one row at every level, so a window reads
one level and whatever is still pending.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from fairtail_service.bias.cells import DAYS, LEVELS, SECOND, Labels, Level, Tally, merge
from fairtail_service.storage.database import upsert
from fairtail_service.storage.schema import metadata

Kind = Literal["impressions", "wins"]
PENDING = 0
ROLL_UP_EVERY = 10 * SECOND

live_counts = sa.Table(
    "live_counts",
    metadata,
    sa.Column("span", sa.Integer, nullable=False),
    sa.Column("start", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("model_version", sa.Integer, nullable=False),
    sa.Column("alpha_step", sa.Integer, nullable=False),
    sa.Column("weights", sa.Text, nullable=False),
    sa.Column("tag", sa.Text, nullable=False),
    sa.Column("lists", sa.BigInteger, nullable=False),
    sa.Column("fallbacks", sa.BigInteger, nullable=False),
    sa.Column("packed", sa.LargeBinary, nullable=False),
    sa.Index(None, "span", "start"),
)
turns = sa.Table(
    "live_turns",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("turn", sa.BigInteger, nullable=False),
)
_column = live_counts.c
_LABELS = [_column[name] for name in Labels._fields]
_CELL = _column.start, _column.kind, *_LABELS
_TALLY = _column.packed, _column.lists, _column.fallbacks


class Cell(NamedTuple):
    """A win is counted at the time of its list, however late the click came."""

    start: int
    kind: Kind
    labels: Labels


Entry = tuple[Cell, Tally]


def combine(entries: Iterable[Entry]) -> dict[Cell, Tally]:
    groups = defaultdict(list)
    for cell, tally in entries:
        groups[cell].append(tally)
    return {cell: merge(tallies) for cell, tallies in groups.items()}


def add_counts(connection: sa.Connection, cells: Mapping[Cell, Tally], span: int = PENDING) -> None:
    names = [column.name for column in (_column.span, *_CELL, *_TALLY)]
    rows = [(span, start, kind, *labels, *tally) for (start, kind, labels), tally in cells.items()]
    if rows:
        connection.execute(live_counts.insert(), [dict(zip(names, r, strict=True)) for r in rows])


def read_counts(
    connection: sa.Connection, level: Level, since: int, only: Mapping[str, int | str]
) -> list[Entry]:
    """The rows whose labels have the values in `only`."""
    matching = (_column[name] == value for name, value in only.items())
    query = sa.select(*_CELL, *_TALLY).where(_in_window(level, since), *matching)
    return _entries(connection, query)


def labels_in_use(connection: sa.Connection, level: Level, since: int) -> list[Labels]:
    query = sa.select(*_LABELS).distinct().where(_in_window(level, since))
    return [Labels(*row) for row in connection.execute(query)]


def take_turn(connection: sa.Connection, name: str, time: int) -> bool:
    """Whether this is the first transaction to bring so late a time under this name.

    The name's row stays locked until the commit, so those that take turns run one at a time.
    """
    insert = upsert(connection, turns).values(name=name, turn=time)
    advance = insert.on_conflict_do_update(
        index_elements=["name"], set_={"turn": time}, where=turns.c.turn < time
    )
    return connection.execute(advance.returning(turns.c.turn)).first() is not None


def roll_up(connection: sa.Connection, now: int) -> None:
    """Every worker calls this. The first in each interval does the work."""
    if not take_turn(connection, "roll-up", now - now % ROLL_UP_EVERY):
        return
    pending = combine(_take(connection, _column.span == PENDING))
    for level in LEVELS:
        at_level = _column.span == level.span
        added = [
            (cell._replace(start=level.start_of(cell.start)), tally)
            for cell, tally in pending.items()
            if level.keeps(cell.start, now)
        ]
        stored = _take_cells(connection, at_level, {cell for cell, _ in added})
        add_counts(connection, combine(stored + added), level.span)
        connection.execute(
            live_counts.delete().where(at_level, _column.start < level.oldest_kept(now))
        )
    connection.execute(turns.delete().where(turns.c.turn < DAYS.oldest_kept(now)))


def _take_cells(
    connection: sa.Connection, at_level: sa.ColumnElement[bool], cells: set[Cell]
) -> list[Entry]:
    by_start = defaultdict(list)
    for start, kind, labels in cells:
        by_start[start].append((kind, *labels))
    named = sa.tuple_(_column.kind, *_LABELS)
    return [
        entry
        for start, names in by_start.items()
        for entry in _take(connection, at_level & (_column.start == start) & named.in_(names))
    ]


def _take(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[Entry]:
    """Delete and read in one statement: a row that commits meanwhile is neither, or both."""
    return _entries(connection, live_counts.delete().where(which).returning(*_CELL, *_TALLY))


def _in_window(level: Level, since: int) -> sa.ColumnElement[bool]:
    return _column.span.in_([PENDING, level.span]) & (_column.start >= since)


def _entries(connection: sa.Connection, query: sa.Executable) -> list[Entry]:
    rows: Iterable[Any] = connection.execute(query)
    return [(Cell(row[0], row[1], Labels(*row[2:6])), Tally(*row[6:])) for row in rows]
