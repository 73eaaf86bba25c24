"""Group commits: the requests that arrive during one transaction share the next."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from fairtail_service.api import limits
from fairtail_service.errors import Unavailable


class GroupCommits[Row, Result]:
    def __init__(self, name: str, commit: Callable[[list[Row]], Awaitable[Result]]) -> None:
        """`commit` gets the rows in the order that they came. `name` is their plural."""
        self._name, self._commit = name, commit
        self._waiting: deque[tuple[Sequence[Row], asyncio.Future[tuple[Result, int]]]] = deque()
        self._waiting_rows = 0
        self._writing: asyncio.Task[None] | None = None

    async def store(self, rows: Sequence[Row]) -> tuple[Result, int]:
        """Gives the result of the whole group, and where these rows began in it."""
        if self._waiting_rows > limits.WAITING_ROWS:
            raise Unavailable(f"{self._name} are coming faster than they can be stored. Try again.")
        stored = asyncio.Future[tuple[Result, int]]()
        self._waiting.append((rows, stored))
        self._waiting_rows += len(rows)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())
        # Shielded, so that a request which is given up does not disturb the rest of its group.
        return await asyncio.shield(stored)

    async def _write_all(self) -> None:
        while self._waiting:
            rows, starts = self._next_group()
            try:
                result = await self._commit(rows)
            except Exception as error:
                # Those behind would only wait as long again for the same answer.
                while isinstance(error, Unavailable) and self._waiting:
                    starts |= self._next_group()[1]
                for stored in starts:
                    stored.set_exception(error)
            else:
                for stored, start in starts.items():
                    stored.set_result((result, start))

    def _next_group(self) -> tuple[list[Row], dict[asyncio.Future[tuple[Result, int]], int]]:
        group: list[Row] = []
        starts = {}
        while self._waiting and len(group) < limits.BATCH:
            rows, stored = self._waiting.popleft()
            starts[stored] = len(group)
            group += rows
        self._waiting_rows -= len(group)
        return group, starts
