"""What a list is counted under, and the caps that keep those labels few."""

from collections.abc import Iterable
from typing import NamedTuple

ALPHA_STEPS = 20
MAX_TAGS = 50
MAX_COMBINATIONS = 200
OTHER = "(other)"
"""Stands for a name past a cap. It is no slug, so no caller can send it."""


class Labels(NamedTuple):
    model_version: int
    alpha_step: int
    weights: str
    tag: str  # "" for none.


def alpha_step(alpha: float) -> int:
    return round(alpha * ALPHA_STEPS)


class LabelCaps:
    """Admits new labels while there is room. A list past a cap is still served and counted."""

    def __init__(self, in_use: Iterable[Labels] = ()) -> None:
        # Versions do not count: only an admin makes them, and a new one must always fit.
        self._combinations = {labels[1:] for labels in in_use}
        self._tags = {tag for _, _, tag in self._combinations} - {"", OTHER}

    def admit(self, labels: Labels) -> Labels:
        if labels.tag and labels.tag not in self._tags and len(self._tags) >= MAX_TAGS:
            labels = labels._replace(tag=OTHER)
        if labels[1:] not in self._combinations and len(self._combinations) >= MAX_COMBINATIONS:
            return labels._replace(weights=OTHER, tag=OTHER)
        self._combinations.add(labels[1:])
        if labels.tag not in ("", OTHER):
            self._tags.add(labels.tag)
        return labels
