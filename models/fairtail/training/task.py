"""What every training method is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from fairtail.arrays import Floats
from fairtail.data.interactions import Interactions
from fairtail.model import Embeddings, Neighbours
from fairtail.settings import TrainSettings

if TYPE_CHECKING:
    from fairtail.training.candidates import Candidates

Progress = Callable[[str, float], None]
"""Takes the name of a stage, and how much of that stage is done, from 0 to 1."""

Scalars = Mapping[str, float]


def no_progress(stage: str, done: float) -> None:
    """Report nothing."""


@dataclass(frozen=True)
class Task:
    """With `validation`, a method tunes and stops early. Without, it repeats `tuned`, and falls
    back on fixed defaults for whatever that lacks.
    """

    train: Interactions
    validation: Interactions | None
    settings: TrainSettings
    gamma: float
    tuned: Scalars = field(default_factory=dict)
    progress: Progress = no_progress


class Fit(NamedTuple):
    embeddings: Embeddings
    tuned: Scalars  # All that is needed to repeat this fit on more data, such as the epoch count.
    neighbours: Neighbours | None = None
    offsets: Floats | None = None
    candidates: "Candidates | None" = None  # If the method found them anyway.


Method = Callable[[Task], Fit]
