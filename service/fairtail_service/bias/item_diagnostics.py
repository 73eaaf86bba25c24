"""How one item has fared, and the answer to "why is this item never shown?"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from fairtail.arrays import Counts
from fairtail.data.segments import DISTANT, SEGMENT_NAMES
from fairtail.data.trends import HALF_LIVES
from fairtail.ranking.profile import Person
from fairtail.ranking.ranker import Query, Ranker
from fairtail.ranking.weights import parse_mix
from fairtail_service.bias.cells import DAY, DAYS
from fairtail_service.bias.shares import Totals
from fairtail_service.settings import Settings
from fairtail_service.state.live import Live

_TOP, _DEEP = 10, 100
_WEEKS = list(HALF_LIVES).index("weeks")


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
    likes: int | None = Field(None, description="Users who like it now.")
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


def diagnose(
    item_id: str, live: Live, exposure: Exposure, sample: Sequence[Person], settings: Settings
) -> ItemDiagnostics:
    """`sample` stands for all users."""
    ranker, index = live.ranker, live.ranker.index
    row = int(index.rows_of([item_id])[0])
    weights = {name: float(scales["rank"].values[row]) for name, scales in ranker.weights.items()}
    shares = parse_mix(settings.default_weights)
    known = shares.keys() <= weights.keys()
    reasons = ["It is marked unavailable, so no list holds it. Mark it available to bring it back."]
    if index.available[row]:
        query = Query(_DEEP, include_seen=settings.default_include_seen)
        if known:
            query = replace(query, alpha=settings.default_alpha, weights=settings.default_weights)
        _, places = np.nonzero(ranker.rank_many(sample, query).rows == row)
        reasons = [*_causes(ranker, row), _competition(places, len(sample)), *_offset(ranker, row)]
    return ItemDiagnostics(
        eligible=index.available[row],
        reasons=[*reasons, _outcome(exposure)],
        model_version=live.version,
        likes=ranker.trends.likes[row],
        popularity=index.popularity[row],
        segment=SEGMENT_NAMES[index.segments[row]],
        offset=index.arrays.offsets[row],
        weight=sum(weights[name] * share for name, share in shares.items()) if known else None,
        weights=weights,
        **exposure.model_dump(),
    )


def _causes(ranker: Ranker, row: int) -> Iterator[str]:
    """What is special about this item, and what to do about it."""
    model, index = ranker.model, ranker.index
    likes, known_likes = int(ranker.trends.likes[row]), int(index.popularity[row])
    if index.segments[row] == DISTANT and likes >= model.min_likes:
        yield (
            f"{likes:,} people like it now, but {known_likes or 'none'} did when the model was "
            "trained. Retrain, so that the model learns who it suits."
        )
    elif row >= len(model.item_ids):
        yield "Nobody had liked it when the model was trained." + (
            " It is matched to shoppers by its title and categories."
            if _has_kin(ranker, row)
            else " No other item shares its words or categories, so only its own likes raise it. "
            "Give it a category that other items have, or pin it."
        )
    elif index.segments[row] == DISTANT:
        yield (
            f"Fewer than {model.min_likes} people like it, which is too few to tell who it suits, "
            "so the push for the long tail passes it by. Pin it, or give it a weight of your own."
        )
    elif index.dead_stock[row] and ranker.trends.levels[_WEEKS, row] > 0:
        yield "It is selling again after a long pause. Retrain, so that it is pushed again."
    elif index.dead_stock[row]:
        yield (
            "It has had no like for a long time, so we take it to be out of stock and do not push "
            "it. If it is in stock, mark it available."
        )
    if ranker.trials and row in ranker.trials.rows:
        yield "It is new, so it is on trial: it gets a few slots, for the likeliest shoppers."


def _has_kin(ranker: Ranker, row: int) -> bool:
    """Whether the model can place the item by a category or a word that another item has too."""
    index = ranker.index
    (shared_word,) = index.arrays.text.shares_a_word(row, row + 1)
    shared_category = any(len(index.rows_in(name)) > 1 for name in index.items[row].categories)
    return bool(index.telling[row] and (shared_word or shared_category))


def _competition(places: Counts, people: int) -> str:
    """`places` are the item's, from 0, in those of the people's lists that held it."""
    if on_top := int((places < _TOP).sum()):
        return f"It is in the top {_TOP} for {on_top} of {people} shoppers that we tried."
    best = f"its best place is {places.min() + 1}" if len(places) else f"it is in no top {_DEEP}"
    return (
        f"Other items suit shoppers better: among {people} that we tried, {best}. "
        "To show it anyway, pin it in a placement."
    )


def _offset(ranker: Ranker, row: int) -> Iterator[str]:
    if offset := round(float(ranker.index.arrays.offsets[row]), 2):
        often, clicks = ("more", "fewer") if offset > 0 else ("less", "more")
        yield (
            f"We show it a little {often} often than we otherwise would, because it would win "
            f"{clicks} clicks than its likes suggest."
        )


def _outcome(exposure: Exposure) -> str:
    if not exposure.impressions:
        return f"It was in no list in the last {exposure.window}."
    due = exposure.fair_interactions
    return (
        f"In the last {exposure.window} it was in {exposure.impressions:,} lists and won "
        f"{exposure.interactions:,}" + ("." if due is None else f", against a fair {due:,.1f}.")
    )
