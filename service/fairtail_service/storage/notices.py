"""Wakes the workers that follow the change log, and lets replicas share computed answers.

SQL is the truth, so without Redis everything stays right, a little later.
"""

import asyncio
from contextlib import suppress

POLL_SECONDS = 0.2


class Notices:
    """With no Redis, nobody is woken and nothing is shared."""

    def __init__(self) -> None:
        self._news = asyncio.Event()

    async def wait(self) -> None:
        """Return when there may be something new in the change log."""
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._news.wait()
        self._news.clear()

    def publish(self) -> None:
        """Tell the other processes that the log has grown. This never blocks."""

    def cached(self, key: str) -> bytes | None:
        return None

    def cache(self, key: str, value: bytes, seconds: float) -> None:
        """Share a value for a while."""

    def close(self) -> None:
        """Send what is pending, and disconnect."""
