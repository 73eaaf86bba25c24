"""Simulated shoppers in an A/B test, through the public API as a real shop's would go."""

import itertools
import threading
from contextlib import suppress

import httpx

from fairtail_service.demo.shop import SimulatedShop, user_id

# The dashboard shows a notice wherever a tag starts with "simulated".
ARMS = (
    {"tag": "simulated-control", "alpha": "0"},
    {"tag": "simulated-long-tail", "alpha": "0.3"},
)
LISTS_PER_SECOND = 40
LISTS_PER_NEWCOMER = 30


def play(shop: SimulatedShop, url: str, stopping: threading.Event) -> None:
    """Each newcomer replaces the oldest shopper, so nobody runs out of things to like."""
    with httpx.Client(base_url=url, trust_env=False, timeout=30) as http:
        for visit in itertools.count():
            if stopping.wait(1 / LISTS_PER_SECOND):
                return
            shopper = visit // LISTS_PER_NEWCOMER + int(shop.rng.integers(shop.shoppers))
            # A shopper who meets an error, as when the server is stopping, just leaves.
            with suppress(httpx.HTTPError):
                _visit(shop, http, shopper)


def _visit(shop: SimulatedShop, http: httpx.Client, shopper: int) -> None:
    user = user_id(shopper)
    response = http.get(f"/recommend/{user}", params=ARMS[shopper % len(ARMS)])
    served = response.raise_for_status().json()
    clicked = shop.clicks(shopper, [item["item_id"] for item in served["items"]])
    if clicked:
        like = {"user_id": user, "type": "click", "list_id": served["list_id"]}
        http.post("/events", json=[like | {"item_id": item_id} for item_id in clicked])
