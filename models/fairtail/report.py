"""What a training run found out. It is stored with each model version."""

from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator

from fairtail.settings import TrainSettings

SplitKind = Literal["random", "time"]
BASELINES = {
    "popular": "the most-popular list",
    "recent": "recent bestsellers",
    "own": "each user's most bought",
}


class DataSummary(BaseModel, frozen=True):
    events: int
    users: int = Field(description="Users with a like.")
    items: int = Field(description="Items with a like.")
    likes: int
    repeat_share: float = Field(description="Share of liking events that repeat an earlier like.")
    min_rating: float | None
    rating_top: float | None = Field(None, description="The top of the scale, once it is sure.")
    types: dict[str, str] = Field({}, description="How the commonest event types were read.")
    segments: dict[str, int]


class Figures(BaseModel, frozen=True):
    """Measured on held-out likes, before the refit on everything."""

    split: SplitKind = Field("random", description="`time`: on a replay of the latest tenth.")
    k: int
    users: int = Field(description="How many lists were judged.")
    strangers: int = Field(0, description="How many of them were for someone with no like yet.")
    likes: int
    precision: float
    recall: float
    ndcg: float
    ndcg_error: float = Field(description="The standard error of `ndcg`, over users.")
    popular_ndcg: float = Field(description="NDCG of the most-popular list on the same holdout.")
    baseline: str = Field("popular", description="The best simple method on the same holdout.")
    baseline_ndcg: float
    di: float | None
    di_floor: float | None
    apl: float | None
    lcc: float | None
    rp: float | None
    gini: float | None
    coverage: float | None

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, values: Any) -> Any:
        """In the first reports, the most-popular list was the only baseline."""
        return {"baseline_ndcg": values.get("popular_ndcg"), **values}


class CurvePoint(BaseModel, frozen=True):
    alpha: float
    precision: float
    recall: float
    ndcg: float
    apl: float | None
    lcc: float | None
    di: float | None
    mean_value: float | None


class Report(BaseModel, frozen=True):
    settings: TrainSettings
    data: DataSummary
    gamma: float
    gamma_fixed: bool = Field(description="Whether retrains keep it. A stand-in is not kept.")
    tuned: dict[str, float]
    tuned_on_likes: int = Field(description="The size of the data at the last full search.")
    validation: Figures | None = Field(description="None if there was too little to hold out.")
    curves: dict[str, list[CurvePoint]] = Field(description="Over alpha, by the weights' name.")
    curve_users: int = Field(description="How many users' lists the curves were measured on.")
    notes: list[str]

    @field_validator("settings", mode="before")
    @classmethod
    def _known_settings(cls, values: Any) -> Any:
        """During an upgrade, a replica reads reports with settings that it does not have yet."""
        if not isinstance(values, dict):
            return values
        return {name: values[name] for name in values if name in TrainSettings.model_fields}
