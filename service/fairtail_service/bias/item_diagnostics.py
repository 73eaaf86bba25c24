"""How one item has fared, and the answer to "why is this item never shown?"."""

from collections.abc import Iterator

import sqlalchemy as sa
from pydantic import BaseModel, Field

from fairtail.data.segments import DISTANT, SEGMENT_NAMES
from fairtail.ranking.ranker import Ranker
from fairtail_service.bias.cells import DAY, DAYS
from fairtail_service.bias.shares import Totals
from fairtail_service.state.live import Live


class Exposure(BaseModel):
    window: str = f"{DAYS.longest_window // DAY}d"
    impressions: int
    interactions: int
    fair_share: float = Field(description="The share of all interactions that is due to it.")
    fair_interactions: float | None = Field(description="That share of them; null with none.")


def item_exposure(connection: sa.Connection, live: Live, item_id: str) -> Exposure:
    """The item must be in the live index."""
    row = live.ranker.index.rows_of([item_id])[0]
    totals = Totals.of_month(connection, live)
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
    index = live.ranker.index
    row = int(index.rows_of([item_id])[0])
    weights = {
        name: float(scales["rank"].values[row]) for name, scales in live.ranker.weights.items()
    }
    return ItemDiagnostics(
        eligible=index.available[row],
        reasons=[*_reasons(live.ranker, row), _outcome(exposure)],
        model_version=live.version,
        popularity=index.popularity[row],
        segment=SEGMENT_NAMES[index.segments[row]],
        offset=index.arrays.offsets[row],
        weight=weights.get(default_weights),
        weights=weights,
        **exposure.model_dump(),
    )


def _reasons(ranker: Ranker, row: int) -> Iterator[str]:
    model, index = ranker.model, ranker.index
    if not index.available[row]:
        yield "It is marked unavailable, so no list holds it. Set `available` with PUT /items."
        return
    if row >= len(model.item_ids):
        yield "Nobody had liked it when the model was trained." + (
            " It is matched to shoppers by its title and categories."
            if index.telling[row]
            else " No other item shares its words or categories, so only its own likes raise it."
        )
    if ranker.trials and row in ranker.trials.rows:
        yield "It is new, so it is on trial: it gets a few slots, for the likeliest shoppers."
    if index.segments[row] == DISTANT:
        yield (
            f"Fewer than {model.min_likes} users like it, so `popularity` and `coverage` do not "
            "push it. Uploaded weights can."
        )
    elif index.dead_stock[row]:
        yield (
            "It has had no like for a long time, so `popularity` and `coverage` do not push it. "
            "If it is in stock, mark it available."
        )
    if offset := round(float(index.arrays.offsets[row]), 2):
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
