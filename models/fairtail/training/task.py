"""What every training method is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fairtail.arrays import Counts, Floats
from fairtail.data.catalogue import Catalogue
from fairtail.data.interactions import Interactions
from fairtail.data.trends import Trends, current_demand
from fairtail.model import Embeddings, Links, Scorer
from fairtail.settings import TrainSettings
from fairtail.splits.holdout import Holdout, Split
from fairtail.training.solvers.candidates import Audience

Progress = Callable[[str, float], None]
"""Takes the name of a stage, and how much of that stage is done, from 0 to 1."""

Scalars = Mapping[str, float]


def no_progress(stage: str, done: float) -> None:
    """Report nothing."""


@dataclass(frozen=True)
class Task:
    """With a validation part, a method tunes and stops early. Without, it repeats `tuned` and
    `scorer`, and falls back on fixed defaults for whatever those lack.
    """

    split: Split
    settings: TrainSettings
    gamma: float
    catalogue: Catalogue = field(default_factory=dict)  # Only items of the split.
    tuned: Scalars = field(default_factory=dict)
    scorer: Scorer | None = None
    progress: Progress = no_progress

    @property
    def train(self) -> Interactions:
        return self.split.train

    @property
    def validation(self) -> Holdout | None:
        return self.split.validation

    @property
    def timed(self) -> bool:
        return self.split.kind == "time"

    @cached_property
    def trends(self) -> Trends:
        return Trends.of(self.train) if self.timed else Trends.undated(self.train.popularity)

    @cached_property
    def demand(self) -> Counts:
        return current_demand(self.train) if self.timed else self.train.popularity


class Fit(NamedTuple):
    embeddings: Embeddings
    tuned: Scalars  # What is needed to repeat this fit on more data, such as the epoch count.
    scorer: Scorer = Scorer.of({"bias": 1, "taste_trained": 1})
    neighbours: Links = Links.none()
    followers: Links = Links.none()
    offsets: Floats | None = None
    audience: Audience | None = None  # If the method found it anyway, with the offsets in it.


Method = Callable[[Task], Fit]
