"""A worker's copy of the placements."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from fairtail_service.state.tail_target import TailTarget
from fairtail_service.storage.placements import Options, load_placements, load_steering


class Placement:
    def __init__(self, options: Options, steering: Mapping[str, Any] | None = None) -> None:
        """`steering` is what the workers have stored of its tail target."""
        self.options = options
        self.target = None
        if (share := options.get("tail_share")) is not None:
            start = options.get("alpha", 0.0)
            self.target = TailTarget(share, steering["alphas"] if steering else (start, start))


Placements = Mapping[str, Placement]
"""Replaced on each edit, so whoever has cached something from it can tell."""


def read_placements(connection: sa.Connection) -> Placements:
    stored, steering = load_placements(connection), load_steering(connection)
    return {name: Placement(options, steering.get(name)) for name, options in stored.items()}


def edited(placements: Placements, change: Mapping[str, Any]) -> Placements:
    name, options = change["name"], change["options"]
    others = {other: placement for other, placement in placements.items() if other != name}
    return others if options is None else others | {name: Placement(options)}
