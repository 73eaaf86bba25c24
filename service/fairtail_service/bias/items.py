"""How one item has fared."""

import sqlalchemy as sa
from pydantic import BaseModel, Field

from fairtail_service.bias.counts import read_counts
from fairtail_service.bias.periods import DAY, DAYS
from fairtail_service.bias.shares import Totals
from fairtail_service.bias.yardstick import yardstick_of
from fairtail_service.state.live import Live
from fairtail_service.storage.schema import now_ms


class Exposure(BaseModel):
    window: str = f"{DAYS.longest_window // DAY}d"
    impressions: int
    interactions: int
    fair_share: float = Field(description="The share of all interactions that is due to it.")
    fair_interactions: float | None = Field(description="That share of them; null with none.")


def item_exposure(connection: sa.Connection, live: Live, item_id: str) -> Exposure:
    """The item must be on the live shelf."""
    row = live.ranker.shelf.rows_of([item_id])[0]
    entries = read_counts(connection, DAYS, DAYS.start_of(now_ms() - DAYS.longest_window), {})
    totals = Totals.of(yardstick_of(live), entries)
    return Exposure(
        impressions=totals.impressions[row],
        interactions=totals.wins[row],
        fair_share=totals.yardstick.fair_shares[row],
        fair_interactions=totals.fair_wins()[row] if totals.wins.any() else None,
    )
