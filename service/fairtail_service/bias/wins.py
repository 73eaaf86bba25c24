"""A win is a like of an item in a list that we served. It names no user."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from fairtail.data.like_rule import LikeRule
from fairtail_service.bias.cells import HOUR, SECOND, Tally, coarsened, pack_keys
from fairtail_service.bias.counts import Cell, add_counts
from fairtail_service.bias.list_ids import VALID_FOR, ListIds, ServedList
from fairtail_service.storage.database import upsert
from fairtail_service.storage.schema import metadata, now_ms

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


def record_wins(
    connection: sa.Connection, list_ids: ListIds, rule: LikeRule, clicks: Sequence[Click]
) -> None:
    """Call this in the transaction that stores the events, so that a crash loses no win."""
    if not clicks:
        return
    now = now_ms()
    claims: dict[tuple[int, int, int], ServedList] = {}
    _, _, types, ratings, quantities = zip(*clicks, strict=True)
    for click, liked in zip(clicks, rule.read(types, ratings, quantities).likes, strict=True):
        served = list_ids.read(click.list_id, now) if liked else None
        if served is not None and click.item_key in served.item_keys.tolist():
            claims[served.time, served.nonce, click.item_key] = served
    if not claims:
        return
    # Transactions that insert in the same order cannot deadlock.
    rows = [dict(zip(wins.c.keys(), claim, strict=True)) for claim in sorted(claims)]
    insert = upsert(connection, wins).on_conflict_do_nothing().returning(*wins.c)
    won = defaultdict(list)
    for time, nonce, item_key in connection.execute(insert, rows):
        labels = claims[time, nonce, item_key].labels
        won[Cell(coarsened(time, now), "wins", labels)].append(item_key)
    add_counts(connection, {cell: Tally(pack_keys(np.array(keys))) for cell, keys in won.items()})


def forget_old_wins(connection: sa.Connection, now: int) -> None:
    """Once its list id has expired on every replica's clock, a click cannot be repeated."""
    expired = now - int(VALID_FOR.total_seconds()) * SECOND - HOUR
    connection.execute(wins.delete().where(wins.c.served_at < expired))
