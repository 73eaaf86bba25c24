"""Progress, on standard error: a bar on a terminal, and a line a stage elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console

if TYPE_CHECKING:
    from fairtail.training.task import Progress

_LINE_SECONDS = 15  # A long stage gets another line after this long.


@contextmanager
def stages() -> Iterator[Progress]:
    console = Console(stderr=True, markup=False, highlight=False)
    if not console.is_terminal:
        yield _Lines(console)
        return
    name = bars.TextColumn("{task.description:<40}", markup=False)
    columns = name, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=console, transient=True) as bar:
        # The clock stops at the total, so that must be more than any stage reaches.
        task = bar.add_task("starting", total=1.001)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


class _Lines:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._started = self._printed_at = time.monotonic()
        self._stage = ""

    def __call__(self, stage: str, done: float) -> None:
        now = time.monotonic()
        if stage != self._stage or now - self._printed_at > _LINE_SECONDS:
            share = f" ({done:.0%})" if stage == self._stage else ""
            self._console.print(f"{now - self._started:5.0f} s  {stage}{share}")
            self._stage, self._printed_at = stage, now
