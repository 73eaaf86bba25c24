"""Training settings. A value of None leaves the choice to the trainer."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from fairtail.durations import Duration
from fairtail.errors import BadInput, describe_invalid

ModelName = Literal["blend", "mf", "lightgcn", "rankals", "recent", "own", "popular", "random"]
DebiasName = Literal["none", "ipl", "ipw", "po", "macr", "dpr"]
TypeName = Annotated[str, Field(max_length=64)]

DEBIASING: dict[str, tuple[DebiasName, ...]] = {
    "blend": ("ipl", "none"),
    "mf": ("ipl", "none", "ipw", "po", "macr", "dpr"),
    "lightgcn": ("ipl", "none", "ipw", "po", "macr", "dpr"),
    "rankals": ("none",),
    "recent": ("none",),
    "own": ("none",),
    "popular": ("none",),
    "random": ("none",),
}


class TrainSettings(BaseModel):
    """Every number is bounded, because these also arrive in the body of `POST /retrain`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: ModelName = "blend"
    debias: DebiasName | None = Field(None, description="`ipl` wherever the model allows it.")
    preset: Literal["default", "fast"] = "default"
    lambda_f: float | None = Field(
        None,
        ge=0,
        le=1e3,
        description="Weight of the IPL regulariser, or strength of po, macr or dpr.",
    )
    gamma: float | Literal["estimate"] | None = Field(
        None, description="Exposure exponent, 0 to 2. Estimated once, then kept across retrains."
    )
    accuracy_budget: float = Field(
        0.02, ge=0, lt=1, description="Share of validation NDCG to spend on lowering DI. 0 if fast."
    )
    retune: bool = Field(False, description="Search again for the settings that retrains reuse.")

    min_rating: float | None = Field(None, description="The lowest rating that is a like.")
    type_weights: dict[TypeName, Annotated[float, Field(ge=0, le=1e3)]] = Field({}, max_length=100)
    seen_types: list[TypeName] | None = Field(None, max_length=100)
    head_share: float = Field(0.2, gt=0, lt=1)
    min_likes: int = Field(5, ge=2, le=1_000_000)
    stale_after: Duration = timedelta(days=90)

    device: Literal["auto", "cpu", "cuda"] = "auto"
    seed: int = Field(0, ge=0, lt=2**32)

    dimensions: int | None = Field(None, ge=1, le=512)
    l2: float | None = Field(None, ge=0, le=1e4)
    learning_rate: float | None = Field(None, gt=0, le=10)
    epochs: int | None = Field(None, ge=1, le=2000, description="Mini-batch epochs, or ALS sweeps.")
    steps: int | None = Field(None, ge=0, le=2000, description="Full-batch steps that follow.")
    neighbours: int | None = Field(
        None, ge=0, le=300, description="Neighbours per item, for `blend`."
    )

    @property
    def debiasing(self) -> DebiasName:
        """The method in force: the one asked for, or the model's default."""
        return self.debias or DEBIASING[self.model][0]

    @model_validator(mode="before")
    @classmethod
    def _fast_spends_nothing(cls, values: Any) -> Any:
        """Solving the offsets takes several times as long as all the rest of a fast run."""
        is_fast = isinstance(values, Mapping) and values.get("preset") == "fast"
        return {"accuracy_budget": 0.0, **values} if is_fast else values

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        allowed = DEBIASING[self.model]
        if self.debiasing not in allowed:
            raise ValueError(f"model={self.model} takes debias={' or '.join(allowed)}")
        if isinstance(self.gamma, float) and not 0 <= self.gamma <= 2:
            raise ValueError("gamma must lie between 0 and 2")
        return self

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise BadInput(describe_invalid(error, "training settings")) from None
