"""Time the recorder, and `/metrics/bias` over 40,000 items and 30 days of generated counts.

Give a database URL to use that instead of SQLite. It must be empty.
"""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fastapi.testclient import TestClient

from fairtail_service.bias import counts
from fairtail_service.bias.cells import LEVELS, SECOND, Labels, Tally, pack_keys
from fairtail_service.jobs.training import train_now
from fairtail_service.server.app import create_app
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from fairtail_service.storage.events import Event, add_events
from fairtail_service.storage.schema import now_ms

ITEMS, USERS, LIKES = 40_000, 5_000, 200_000
TAGS = "home", "basket", "mail", "search"
IMPRESSIONS_PER_SECOND = 50  # Under each tag: 17 million a day in all.
CLICK_THROUGH = 0.03


def stock(database: Database, settings: Settings) -> None:
    rng, now = np.random.default_rng(0), now_ms()
    appeal = 1 / np.arange(1, ITEMS + 1) ** 0.7
    appeal /= appeal.sum()
    items = np.concatenate([np.arange(ITEMS), rng.choice(ITEMS, LIKES - ITEMS, p=appeal)])
    with database.write() as connection:
        add_events(connection, [Event(str(rng.integers(USERS)), str(i), now) for i in items])
    train_now(database, settings, {"model": "popular", "gamma": 1.5})

    def tally(total: float) -> Tally:
        keys = np.arange(1, ITEMS + 1, dtype=np.int32).repeat(rng.multinomial(total, appeal))
        return Tally(pack_keys(keys), lists=1)

    for level in LEVELS:
        shown = IMPRESSIONS_PER_SECOND * level.span // SECOND
        tallies = {"impressions": tally(shown), "wins": tally(shown * CLICK_THROUGH)}
        cells = {
            counts.Cell(start, kind, Labels(1, 0, "popularity", tag)): tallies[kind]
            for start in range(level.oldest_kept(now), now, level.span)
            for kind in tallies
            for tag in TAGS
        }
        with database.write() as connection:
            counts.add_counts(connection, cells, level.span)


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def main(database_url: str | None = None) -> None:
    with TemporaryDirectory() as home:
        settings = Settings(home=Path(home), database_url=database_url, redis_url=None)
        with closing(Database.open(settings)) as database:
            stock(database, settings)
        app = create_app(settings)
        with TestClient(app, base_url="http://localhost") as client:
            for query in ("5m", "1h", "24h", "30d", "30d&tag=home"):
                poll = partial(client.get, f"/metrics/bias?window={query}")
                poll().raise_for_status()
                print(f"window={query}: {1e3 * median_seconds(poll, 9):.0f} ms")
            served = 1, 0.25, "popularity", "home", "personal", np.arange(20, dtype=np.int32)
            record = partial(app.state.context.recorder.record, *served)
            print(
                f"Counting a list of 20, with its id: {1e6 * median_seconds(record, 9999):.1f} µs"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
