"""How one item has fared, and the answer to "why is this item never shown?"."""

from collections.abc import Iterator

import sqlalchemy as sa
from pydantic import BaseModel, Field

from fairtail.data.segments import DISTANT, SEGMENT_NAMES
from fairtail.ranking.ranker import Ranker
from fairtail_service.bias.cells import DAY, DAYS
from fairtail_service.bias.counts import read_counts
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


class ItemDiagnostics(BaseModel):
    """The figures are null while no model is live."""

    eligible: bool = Field(description="Whether a list may hold it.")
    reasons: list[str] = Field(description="What helps it and what holds it back, in words.")
    model_version: int | None = None
    popularity: int | None = Field(None, description="Users who liked it, at the last training.")
    segment: str | None = None
    offset: float | None = Field(
        None,
        description="Added to a usual user's score for it, for IPL.",
    )
    weight: float | None = Field(None, description="Under the default weights, as ranked.")
    weights: dict[str, float] = Field({}, description="Under each of the weights.")
    window: str | None = Field(None, description="How far back the next figures go.")
    impressions: int | None = None
    interactions: int | None = None
    fair_share: float | None = Field(None, description="The share of interactions due to it.")
    fair_interactions: float | None = Field(None, description="That share of those there were.")


NO_MODEL = ItemDiagnostics(eligible=False, reasons=["No model is live yet, so there are no lists."])


def diagnose(item_id: str, live: Live, exposure: Exposure, default_weights: str) -> ItemDiagnostics:
    shelf = live.ranker.shelf
    row = int(shelf.rows_of([item_id])[0])
    weights = {name: float(scales["rank"][row]) for name, scales in live.ranker.weights.items()}
    return ItemDiagnostics(
        eligible=shelf.available[row],
        reasons=[*_reasons(live.ranker, row), _outcome(exposure)],
        model_version=live.version,
        popularity=shelf.popularity[row],
        segment=SEGMENT_NAMES[shelf.segments[row]],
        offset=shelf.offsets[row],
        weight=weights.get(default_weights),
        weights=weights,
        **exposure.model_dump(),
    )


def _reasons(ranker: Ranker, row: int) -> Iterator[str]:
    model, shelf = ranker.model, ranker.shelf
    if not shelf.available[row]:
        yield "It is marked unavailable, so no list holds it. Set `available` with PUT /items."
        return
    if row >= len(model.item_ids):
        yield "Nobody had liked it when the model was trained." + (
            " It starts from the mean of its categories."
            if shelf.items[row].categories
            else " With no category either, it ranks low. Give it one with PUT /items."
        )
    if shelf.segments[row] == DISTANT:
        yield (
            f"Fewer than {model.min_likes} users like it, so `popularity` and `coverage` do not "
            "push it. Uploaded weights can."
        )
    elif shelf.dead_stock[row]:
        yield (
            "It has had no like for a long time, so `popularity` and `coverage` do not push it. "
            "If it is in stock, mark it available."
        )
    if offset := round(float(shelf.offsets[row]), 2):
        verb, due = ("raises", "less") if offset > 0 else ("lowers", "more")
        yield f"Its offset {verb} it, because it would otherwise win {due} than its fair share."


def _outcome(exposure: Exposure) -> str:
    if not exposure.impressions:
        return f"It was in no list in the last {exposure.window}."
    due = exposure.fair_interactions
    return (
        f"In the last {exposure.window} it was in {exposure.impressions:,} lists and won "
        f"{exposure.interactions:,}" + ("." if due is None else f", against a fair {due:,.1f}.")
    )
