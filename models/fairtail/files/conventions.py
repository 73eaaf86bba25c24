"""Cells that countries read differently, such as 01/02/2024 and 1.234."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Generic, TypeVar

T = TypeVar("T")


class Ambiguous(Exception):
    """Nothing in the file says how to read a cell. The message names the flag that does."""


class Convention(Generic[T]):
    """Reads a doubtful cell in the one way that fits all the others, and never guesses."""

    def __init__(
        self,
        readings: Callable[[str], Mapping[str, T]],
        all_cells: Callable[[], Iterable[str]],
        doubt: str,
    ) -> None:
        """`readings` gives a cell's value under each convention that can read it."""
        self._readings = readings
        self._all_cells = all_cells
        self._doubt = doubt

    def read(self, cell: str, presumed: str | None = None) -> T | None:
        """None if no convention can. `presumed` decides only where no other cell does."""
        readings = self._readings(cell)
        values = set(readings.values())
        if len(values) > 1:
            fitting = self._fitting & readings.keys()
            values = {readings[name] for name in ([presumed] if presumed in fitting else fitting)}
            if len(values) != 1:
                raise Ambiguous(self._doubt)
        return values.pop() if values else None

    @cached_property
    def _fitting(self) -> set[str]:
        """This takes a pass over the file, which only a doubtful cell calls for."""
        possible = {frozenset(self._readings(cell)) for cell in self._all_cells()}
        return set.intersection(*(set(names) for names in possible if names))
