"""A worker's copy of the placements."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from fairtail_service.storage.placements import Options, load_placements


class Placement:
    def __init__(self, options: Options) -> None:
        self.options = options


Placements = Mapping[str, Placement]
"""Replaced on each edit, so whoever has cached something from it can tell."""


def read_placements(connection: sa.Connection) -> Placements:
    return {name: Placement(options) for name, options in load_placements(connection).items()}


def edited(placements: Placements, change: Mapping[str, Any]) -> Placements:
    name, options = change["name"], change["options"]
    others = {other: placement for other, placement in placements.items() if other != name}
    return others if options is None else others | {name: Placement(options)}
