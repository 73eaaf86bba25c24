"""Simulated shoppers, through the public API. A higher alpha is rolled out to them by degrees."""

import itertools
import threading
from contextlib import suppress

import httpx

from fairtail_service.demo.shop import SimulatedShop, user_id

# The dashboard shows a notice wherever a tag starts with "simulated".
CONTROL = {"tag": "simulated-control", "alpha": "0"}
LONG_TAIL = {"tag": "simulated-long-tail", "alpha": "0.15"}
LISTS_PER_SECOND = 40
LISTS_PER_NEWCOMER = 30
LISTS_PER_ROLL_OUT_STEP = 800


def play(shop: SimulatedShop, url: str, stopping: threading.Event) -> None:
    """Each newcomer replaces the oldest shopper, so nobody runs out of things to like."""
    with httpx.Client(base_url=url, trust_env=False, timeout=30) as http:
        for visit in itertools.count():
            if stopping.wait(1 / LISTS_PER_SECOND):
                return
            shopper = visit // LISTS_PER_NEWCOMER + int(shop.rng.integers(shop.shoppers))
            tenths = min(2 + visit // LISTS_PER_ROLL_OUT_STEP, 8)
            # A shopper who meets an error, as when the server is stopping, just leaves.
            with suppress(httpx.HTTPError):
                _visit(shop, http, shopper, LONG_TAIL if shopper % 10 < tenths else CONTROL)


def _visit(shop: SimulatedShop, http: httpx.Client, shopper: int, arm: dict[str, str]) -> None:
    user = user_id(shopper)
    response = http.get(f"/recommend/{user}", params=arm)
    served = response.raise_for_status().json()
    clicked = shop.clicks(shopper, [item["item_id"] for item in served["items"]])
    if clicked:
        like = {"user_id": user, "type": "click", "list_id": served["list_id"]}
        http.post("/events", json=[like | {"item_id": item_id} for item_id in clicked])
