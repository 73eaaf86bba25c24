"""The shape of `/metrics/bias`. A figure with too little data behind it is None."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from fairtail_service.bias.statistics import Comparison

Verdict = Literal["under", "fair", "over"]


class Window(BaseModel):
    requested: str
    start: datetime = Field(description="Moved back to the start of a step.")
    end: datetime
    step_seconds: int


class Traffic(BaseModel):
    lists: int
    impressions: int = Field(description="Items in those lists.")
    interactions: int = Field(description="Wins: likes of those items, whenever they came.")
    ctr: float | None
    revenue: float = Field(description="The purchases credited to those lists, less refunds.")
    value_won: float | None = Field(description="The wins at today's catalogue values: not money.")
    fallback_rate: float | None = Field(description="The share of lists that were not personal.")
    rp: float | None = Field(description="The mean popularity of an impression.")
    apl: float | None = Field(description="The long tail's share of impressions.")


class Step(Traffic):
    start: datetime
    tail_interactions: int
    model_versions: list[int]


class Shares(BaseModel):
    """One group of items, and its part of the whole."""

    items: int = Field(description="Its available items.")
    impressions: int
    interactions: int
    revenue: float
    catalogue_share: float | None
    like_share: float | None
    impression_share: float | None
    interaction_share: float | None
    fair_share: float | None = Field(description="Its due share of interactions.")


class Segment(Shares):
    ctr: float | None
    verdict: Verdict | None = Field(description="Null while chance could explain the difference.")


class Group(Segment):
    name: str


class ServedItem(BaseModel):
    item_id: str
    title: str | None
    segment: str
    popularity: int
    impressions: int
    interactions: int
    fair_interactions: float


class LabelsSeen(BaseModel):
    """The values that each filter can take in this window."""

    model_version: list[int]
    alpha: list[float]
    weights: list[str]
    tag: list[str]


class Setting(BaseModel):
    """The lists that were served in one way."""

    tag: str | None
    alpha: float
    weights: str
    lists: int


class Trend(Comparison):
    """The share of wins outside the head, in the later half of the window against the earlier."""

    before: float | None
    after: float | None


class Side(BaseModel):
    lists: int
    ctr: float | None
    revenue_per_list: float | None
    tail_share: float | None = Field(description="The share of impressions outside the head.")
    coverage: float | None = Field(description="At the smaller side's number of impressions.")


class SideBySide(BaseModel):
    baseline: Side
    other: Side
    versus_baseline: dict[str, Comparison] | None = Field(description="Null for two placements.")


class Definitions(BaseModel):
    model_version: int = Field(description="Whose popularity and segments every figure uses.")
    gamma: float
    min_rating: float | None
    min_likes: int
    head_min_popularity: int | None
    terms: dict[str, str]


class Bias(Traffic):
    window: Window
    lcc: float | None = Field(description="The share of available long-tail items shown at all.")
    gini: float | None = Field(description="Of impressions, over the available catalogue.")
    coverage: float | None = Field(description="The share of available items shown at all.")
    di: float | None = Field(description="How unevenly items get their due; lower is fairer.")
    di_floor: float | None = Field(description="The DI of a perfectly fair system, from noise.")
    mi: float | None = Field(description="How much popularity says about getting one's due.")
    interactions_needed: int = Field(description="DI and MI are null until there are this many.")
    segments: dict[str, Segment]
    groups: list[Group] | None = Field(None, description="With `by`: the most shown first.")
    curve: list[Shares] = Field(description="The catalogue in equal parts, most liked first.")
    over_served: list[ServedItem]
    under_served: list[ServedItem]
    series: list[Step]
    trend: Trend
    settings: list[Setting] = Field(description="How these lists were served, commonest first.")
    labels: LabelsSeen
    definitions: Definitions | None = Field(description="Null while no model is live.")
