"""A win is a like of an item in a list that we served. It names no user."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from fairtail.data.like_rule import LikeRule
from fairtail_service.bias.buckets import Count, bucket_tally
from fairtail_service.bias.cells import HOUR, SECOND, Tally, coarsened, pack_keys
from fairtail_service.bias.counts import Cell, Entry, add_counts
from fairtail_service.bias.list_ids import VALID_FOR, ListIds, ServedList
from fairtail_service.bias.yardstick import IsTail
from fairtail_service.storage.database import upsert
from fairtail_service.storage.schema import metadata

# This only makes a repeated click count once. Figures are read from the counts.
wins = sa.Table(
    "wins",
    metadata,
    sa.Column("served_at", sa.BigInteger, primary_key=True),
    sa.Column("list_nonce", sa.BigInteger, primary_key=True),
    sa.Column("item_key", sa.Integer, primary_key=True),
    sqlite_with_rowid=False,
)


class Click(NamedTuple):
    """An event that came with a list id."""

    list_id: str
    item_key: int
    type: str = ""
    rating: float | None = None
    quantity: float | None = None


class Win(NamedTuple):
    served: ServedList
    item_key: int


def claimed_wins(
    list_ids: ListIds, rule: LikeRule, clicks: Sequence[Click], now: int
) -> Iterator[Win | None]:
    """For each click, the win that it would be if it were the first."""
    if not clicks:
        return
    read = cache(list_ids.read)  # A list's clicks often come together.
    _, _, types, ratings, quantities = zip(*clicks, strict=True)
    for click, liked in zip(clicks, rule.read(types, ratings, quantities).likes, strict=True):
        served = read(click.list_id, now) if liked else None
        listed = served is not None and click.item_key in served.item_keys.tolist()
        yield Win(served, click.item_key) if served and listed else None


def record_wins(
    connection: sa.Connection, claimed: Sequence[Win], is_tail: IsTail, now: int
) -> list[Win]:
    """Gives those that are new. Call this in the transaction that stores the events, so that a
    crash loses no win.
    """
    claims = {(win.served.time, win.served.nonce, win.item_key): win for win in claimed}
    if not claims:
        return []
    # Transactions that insert in the same order cannot deadlock.
    names = wins.c.keys()
    rows = [dict(zip(names, claim, strict=True)) for claim in sorted(claims)]
    insert = upsert(connection, wins).on_conflict_do_nothing().returning(*wins.c)
    won = [claims[time, nonce, key] for time, nonce, key in connection.execute(insert, rows)]
    add_counts(connection, dict(_entries(won, is_tail, now)))
    return won


def forget_old_wins(connection: sa.Connection, now: int) -> None:
    """Once its list id has expired on every replica's clock, a click cannot be repeated."""
    expired = now - int(VALID_FOR.total_seconds()) * SECOND - HOUR
    connection.execute(wins.delete().where(wins.c.served_at < expired))


def _entries(won: Sequence[Win], is_tail: IsTail, now: int) -> Iterator[Entry]:
    groups = defaultdict(list)
    for served, item_key in won:
        groups[coarsened(served.time, now), served.labels].append((item_key, served.bucket))
    for (start, labels), pairs in groups.items():
        keys, buckets = np.array(pairs).T
        by_bucket = (Count.WINS, buckets, 1), (Count.TAIL_WINS, buckets, is_tail(keys))
        yield Cell(start, "wins", labels), Tally(pack_keys(keys))
        yield Cell(start, "buckets", labels), bucket_tally(*by_bucket)
