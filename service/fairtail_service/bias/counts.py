"""Live counts in SQL.

Workers add *pending* rows. The roll-up moves each into every level, so a window reads one level
and whatever is still pending. A cell may have a few rows at one level, which add up.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from fairtail_service.bias.cells import (
    DAY,
    DAYS,
    HOURS,
    LEVELS,
    MINUTE,
    SECOND,
    LabelCaps,
    Labels,
    Level,
    Tally,
    merge,
)
from fairtail_service.storage.database import upsert
from fairtail_service.storage.locks import serialise
from fairtail_service.storage.schema import metadata

Kind = Literal["impressions", "wins", "sales", "refunds", "buckets"]
"""Tallies go by item key, but for `buckets`, which goes by bucket of users."""
PENDING = 0
ROLL_UP_EVERY = 10 * SECOND
_SMALL_BYTES = 1024
_SIZE_RATIO = 4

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
    """A win or a sale is counted at the time of its list, however late it came."""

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
    connection: sa.Connection,
    level: Level,
    since: int,
    only: Mapping[str, int | str],
    kinds: Collection[str] = ("impressions", "wins"),
) -> list[Entry]:
    """The rows whose labels have the values in `only`."""
    matching = (_column[name] == value for name, value in only.items())
    query = sa.select(*_CELL, *_TALLY).where(_in_window(level, since), *matching)
    return _entries(connection, query.where(_column.kind.in_(kinds)))


def labels_in_use(connection: sa.Connection, level: Level, since: int) -> list[Labels]:
    return _labels(connection, _in_window(level, since) & (_column.kind == "impressions"))


def pending_labels(connection: sa.Connection) -> list[Labels]:
    return _labels(connection, _column.span == PENDING)


def label_caps(connection: sa.Connection, now: int) -> LabelCaps:
    """What all the workers have used in the last day."""
    return LabelCaps(labels_in_use(connection, HOURS, now - DAY))


def add_within_caps(connection: sa.Connection, cells: Mapping[Cell, Tally], now: int) -> LabelCaps:
    """For cells with new labels. Workers take turns, so that together they keep the caps."""
    serialise(connection, "labels")
    caps = label_caps(connection, now)
    add_counts(connection, _admitted(cells.items(), caps))
    return caps


def take_turn(connection: sa.Connection, name: str, time: int) -> bool:
    """Whether this is the first transaction to bring so late a time under this name.

    A stored time that is far later comes from a clock that was wrong, and does not count.

    The name's row stays locked until the commit, so those that take turns run one at a time.
    """
    insert = upsert(connection, turns).values(name=name, turn=time)
    is_new = ~turns.c.turn.between(time, time + MINUTE)
    advance = insert.on_conflict_do_update(
        index_elements=["name"], set_={"turn": time}, where=is_new
    )
    return connection.execute(advance.returning(turns.c.turn)).first() is not None


def roll_up(connection: sa.Connection, labels: Collection[Labels], now: int) -> None:
    """Move the pending rows that have these labels, with work in proportion to their size."""
    serialise(connection, "roll-up")
    # A list id keeps the labels that its worker gave it, though the caps may have refused them.
    shown = _column.span.in_([PENDING, DAYS.span]) & (_column.kind == "impressions")
    known = set(_labels(connection, shown & _is_among(labels)))
    caps = LabelCaps() if known.issuperset(labels) else label_caps(connection, now)
    taken = _take(connection, (_column.span == PENDING) & _is_among(labels))
    pending = _admitted(taken, caps, but=known)
    for level in LEVELS:
        added = combine(
            (cell._replace(start=level.start_of(cell.start)), tally)
            for cell, tally in pending.items()
            if level.keeps(cell.start, now)
        )
        merged = combine([*_take_small_rows(connection, level, added), *added.items()])
        add_counts(connection, merged, level.span)


def expire(connection: sa.Connection, earliest: int, latest: int) -> None:
    """The true time is somewhere between these two."""
    serialise(connection, "roll-up")
    for level in LEVELS:
        at_level = _column.span == level.span
        old, ahead = _column.start < level.oldest_kept(earliest), _column.start > latest + MINUTE
        connection.execute(live_counts.delete().where(at_level, old))
        # Counted while the clock was ahead. They would be in every window until that time came.
        moved = live_counts.update().values(start=level.start_of(earliest))
        connection.execute(moved.where(at_level, ahead))
    connection.execute(turns.delete().where(turns.c.turn < DAYS.oldest_kept(earliest)))


def mergeable(new_bytes: int, stored_bytes: Sequence[int]) -> list[int]:
    """The sizes of the rows to merge with a new one: size-tiered compaction, as in an LSM tree.

    A large row is rewritten only once the smaller ones have grown to a fair part of it.

    >>> mergeable(100, [900, 180_000, 30_000]), mergeable(9000, [900, 180_000, 30_000])
    ([900], [900, 30000])
    """
    taken: list[int] = []
    for size in sorted(stored_bytes):
        if size <= max(_SMALL_BYTES, _SIZE_RATIO * (new_bytes + sum(taken))):
            taken.append(size)
    return taken


def _take_small_rows(
    connection: sa.Connection, level: Level, added: Mapping[Cell, Tally]
) -> list[Entry]:
    size, starts = sa.func.length(_column.packed), {cell.start for cell in added}
    near = sa.and_(
        _column.span == level.span,
        _column.start.in_(starts),
        _is_among({cell.labels for cell in added}),
    )
    sizes = defaultdict(list)
    stored: Iterable[Any] = connection.execute(sa.select(*_CELL, size).where(near))
    for start, kind, *labels, length in stored:
        sizes[Cell(start, kind, Labels(*labels))].append(length)
    small = [
        (cell.start, cell.kind, *cell.labels, length)
        for cell, tally in added.items()
        for length in mergeable(len(tally.packed), sizes[cell])
    ]
    return _take(connection, near & sa.tuple_(*_CELL, size).in_(small)) if small else []


def _admitted(
    entries: Iterable[Entry], caps: LabelCaps, but: Collection[Labels] = ()
) -> dict[Cell, Tally]:
    return combine(
        (cell if cell.labels in but else cell._replace(labels=caps.admit(cell.labels)), tally)
        for cell, tally in entries
    )


def _is_among(labels: Collection[Labels]) -> sa.ColumnElement[bool]:
    return sa.tuple_(*_LABELS).in_(labels)


def _labels(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[Labels]:
    return [Labels(*row) for row in connection.execute(sa.select(*_LABELS).distinct().where(which))]


def _take(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[Entry]:
    """Delete and read in one statement: a row that commits meanwhile is neither, or both."""
    return _entries(connection, live_counts.delete().where(which).returning(*_CELL, *_TALLY))


def _in_window(level: Level, since: int) -> sa.ColumnElement[bool]:
    return _column.span.in_([PENDING, level.span]) & (_column.start >= since)


def _entries(connection: sa.Connection, query: sa.Executable) -> list[Entry]:
    rows: Iterable[Any] = connection.execute(query)
    return [(Cell(row[0], row[1], Labels(*row[2:6])), Tally(*row[6:])) for row in rows]
