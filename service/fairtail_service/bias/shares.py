"""Who gets their fair share: by segment, along the long-tail curve, and item by item."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import sqlalchemy as sa

from fairtail.arrays import Counts, Doubles, Flags
from fairtail.data.segments import SEGMENT_NAMES
from fairtail.metrics.bias import ratio
from fairtail_service.bias.cells import DAYS, MONEY_UNIT, unpack
from fairtail_service.bias.counts import Entry, read_counts
from fairtail_service.bias.schemas import Segment, ServedItem, Shares, Verdict
from fairtail_service.bias.yardstick import Yardstick, yardstick_of
from fairtail_service.state.live import Live
from fairtail_service.storage.schema import now_ms

CURVE_PARTS = 20
LISTED_ITEMS = 10
TOLERANCE = 0.1
_MIN_WINS_EXPECTED = 10


@dataclass(frozen=True)
class Totals:
    """Counts by the yardstick's rows."""

    yardstick: Yardstick
    impressions: Counts
    wins: Counts
    money: Counts  # Sales less refunds, in the tallies' unit.

    @classmethod
    def of(cls, yardstick: Yardstick, entries: Iterable[Entry]) -> Self:
        impressions, wins, money = np.zeros((3, len(yardstick.popularity)), np.int64)
        sums = {"impressions": impressions, "wins": wins, "sales": money, "refunds": money}
        for cell, tally in entries:
            if cell.kind in sums:
                keys, counts = unpack(tally.packed)
                rows = yardstick.rows_by_key.take(keys, mode="clip")
                np.add.at(sums[cell.kind], rows, -counts if cell.kind == "refunds" else counts)
        return cls(yardstick, impressions, wins, money)

    @classmethod
    def of_month(cls, connection: sa.Connection, live: Live) -> Self:
        """All the counts that are kept."""
        since = DAYS.start_of(now_ms() - DAYS.longest_window)
        return cls.of(yardstick_of(live), read_counts(connection, DAYS, since, {}))

    def revenue(self, rows: Flags | Counts | slice = slice(None)) -> float:
        return int(self.money[rows].sum()) / MONEY_UNIT

    def segments(self) -> dict[str, Segment]:
        return {
            name: self.judged(self.yardstick.segments == code)
            for code, name in enumerate(SEGMENT_NAMES)
        }

    def curve(self) -> list[Shares]:
        parts = np.array_split(self.yardstick.by_popularity, CURVE_PARTS)
        return [self._shares(rows) for rows in parts if len(rows)]

    def fair_wins(self) -> Doubles:
        return self.yardstick.fair_shares * int(self.wins.sum())

    def furthest(self, side: Literal["over", "under"]) -> list[ServedItem]:
        """The available items with the most wins over, or short of, their fair share."""
        yardstick, fair = self.yardstick, self.fair_wins()
        gap = self.wins - fair if side == "over" else fair - self.wins
        rows = np.flatnonzero((gap > 0) & yardstick.available)
        return [
            ServedItem(
                item_id=yardstick.item_ids[row],
                title=yardstick.items[row].title,
                segment=SEGMENT_NAMES[yardstick.segments[row]],
                popularity=yardstick.popularity[row],
                impressions=self.impressions[row],
                interactions=self.wins[row],
                fair_interactions=fair[row],
            )
            for row in rows[np.argsort(-gap[rows], kind="stable")[:LISTED_ITEMS]]
        ]

    def judged(self, rows: Flags | Counts) -> Segment:
        shares = self._shares(rows)
        return Segment(
            **dict(shares),
            ctr=ratio(shares.interactions, shares.impressions),
            verdict=verdict(shares.interactions, int(self.wins.sum()), shares.fair_share or 0),
        )

    def _shares(self, rows: Flags | Counts) -> Shares:
        def share(amounts: Counts | Doubles | Flags) -> float | None:
            return ratio(amounts[rows].sum(), amounts.sum())

        return Shares(
            items=self.yardstick.available[rows].sum(),
            impressions=self.impressions[rows].sum(),
            interactions=self.wins[rows].sum(),
            revenue=self.revenue(rows),
            catalogue_share=share(self.yardstick.available),
            like_share=share(self.yardstick.likes),
            impression_share=share(self.impressions),
            interaction_share=share(self.wins),
            fair_share=share(self.yardstick.fair_shares),
        )


def verdict(won: int, total: int, fair_share: float) -> Verdict | None:
    """A gap counts if it is over a tenth of the due, and over two standard errors.

    To be called fair, a group needs enough wins that a gap of a fifth would have shown.
    """
    due = total * fair_share
    if due < _MIN_WINS_EXPECTED:
        return None
    gap, noise = abs(won - due), 2 * math.sqrt(max(due * (1 - fair_share), 0))
    if gap <= TOLERANCE * due:
        return "fair" if noise <= 2 * TOLERANCE * due else None
    if gap <= noise:
        return None
    return "under" if won < due else "over"
