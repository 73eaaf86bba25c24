"""What a training run found out. It is stored with each model version."""

from pydantic import BaseModel, Field

from fairtail.settings import TrainSettings


class DataSummary(BaseModel, frozen=True):
    events: int
    users: int = Field(description="Users with a like.")
    items: int = Field(description="Items with a like.")
    likes: int
    repeat_share: float = Field(description="Share of liking events that repeat an earlier like.")
    min_rating: float | None
    segments: dict[str, int]


class Figures(BaseModel, frozen=True):
    """Measured on held-out likes, before the refit on everything."""

    k: int
    users: int
    likes: int
    precision: float
    recall: float
    ndcg: float
    ndcg_error: float = Field(description="The standard error of `ndcg`, over users.")
    popular_ndcg: float = Field(description="NDCG of the most-popular list on the same holdout.")
    di: float | None
    di_floor: float | None
    apl: float | None
    lcc: float | None
    rp: float | None
    gini: float | None
    coverage: float | None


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
