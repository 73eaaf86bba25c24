"""Recommendations that give the long tail its fair share. Start with `fit` or `evaluate`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairtail.notebook import Recommender, evaluate, fit

__all__ = ["Recommender", "evaluate", "fit"]


def __getattr__(name: str) -> object:
    # Late, so that importing one light module of the package does not load all of it.
    if name in __all__:
        return getattr(import_module("fairtail.notebook"), name)
    raise AttributeError(f"module 'fairtail' has no attribute {name!r}")
