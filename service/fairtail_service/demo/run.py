"""`fairtail demo`."""

import threading
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from fairtail.errors import FairtailError
from fairtail_service.dashboard.routes import SIMULATED
from fairtail_service.demo.shop import SimulatedShop
from fairtail_service.demo.traffic import play
from fairtail_service.jobs import queue
from fairtail_service.jobs.worker import working
from fairtail_service.server.processes import serve
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from fairtail_service.storage.events import Event, add_events
from fairtail_service.storage.items import upsert_items
from fairtail_service.storage.schema import now_ms

SHOPPERS = 2000
ITEMS = 500
RETRAIN_EVERY = timedelta(minutes=3)


def run_demo(port: int) -> None:
    shop = SimulatedShop(SHOPPERS, ITEMS)
    stopping = threading.Event()

    def start_traffic(url: str) -> None:
        print(f"The dashboard is at {url}/ with simulated traffic. Ctrl-C stops it.", flush=True)
        threading.Thread(target=play, args=(shop, url, stopping), daemon=True).start()

    with TemporaryDirectory(prefix="fairtail-demo-") as home:
        # This reads neither the environment nor fairtail.toml, which may name a real database.
        settings = Settings.model_construct(home=Path(home), retrain_every=RETRAIN_EVERY)
        (settings.home / SIMULATED).touch()
        with closing(Database.open(settings)) as database:
            print(f"Making a shop of {ITEMS} items and {SHOPPERS:,} shoppers in {home}", flush=True)
            _stock(database, shop)
            print("Training. The first run also compiles the kernels.", flush=True)
            _train(database, settings)
        try:
            serve(settings, port=port, on_listening=start_traffic)
        finally:
            stopping.set()


def _train(database: Database, settings: Settings) -> None:
    """By a worker, in its own process, so that the one that goes on to serve never loads torch."""
    with database.write() as connection:
        job = queue.add(connection, "schedule", {}, reset=False)
    with working(settings):
        while job.finished_at is None:
            time.sleep(0.2)
            with database.read() as connection:
                job = queue.get_job(connection, job.job_id)
    if job.status != "succeeded":
        raise FairtailError(f"The demo's training failed. {job.reason}")


def _stock(database: Database, shop: SimulatedShop) -> None:
    items = [{"item_id": item_id, **item._asdict()} for item_id, item in shop.catalogue.items()]
    now = now_ms()
    with database.write() as connection:
        upsert_items(connection, items)
        add_events(connection, [Event(*pair, now, "click") for pair in shop.past_likes()])
