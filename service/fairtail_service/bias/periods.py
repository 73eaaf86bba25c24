"""The four resolutions at which counts are kept. Times and spans are in milliseconds."""

from typing import NamedTuple

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000


class Level(NamedTuple):
    span: int
    longest_window: int

    def start_of(self, time: int) -> int:
        return time - time % self.span

    def keeps(self, start: int, now: int) -> bool:
        return start >= self.oldest_kept(now)

    def oldest_kept(self, now: int) -> int:
        """A minute more than any window needs, since replicas' clocks differ a little."""
        return self.start_of(now - self.longest_window - MINUTE)


LEVELS = FINEST, MINUTES, HOURS, DAYS = (
    Level(5 * SECOND, 5 * MINUTE),
    Level(MINUTE, 90 * MINUTE),
    Level(HOUR, 3 * DAY),
    Level(DAY, 30 * DAY),
)


def level_for(window: int) -> Level:
    return next(level for level in LEVELS if window <= level.longest_window)


def coarsened(time: int, now: int) -> int:
    """The start of the shortest period in which a window could still tell this time apart."""
    return next((level for level in LEVELS if level.keeps(time, now)), DAYS).start_of(time)
