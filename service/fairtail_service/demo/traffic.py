"""Simulated shoppers, through the public API, in an experiment on a higher alpha."""

import itertools
import threading
from contextlib import suppress

import httpx

from fairtail_service.demo.shop import SimulatedShop, user_id

PLACEMENT, EXPERIMENT = "home", "more-long-tail"
ARMS = {"control": {}, "long-tail": {"alpha": 0.15}}
LISTS_PER_SECOND = 40
LISTS_PER_NEWCOMER = 30


def play(shop: SimulatedShop, url: str, stopping: threading.Event) -> None:
    """Each newcomer replaces the oldest shopper, so nobody runs out of things to like."""
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
        http.put(f"/placements/{PLACEMENT}", json={}).raise_for_status()
        design = {"placement": PLACEMENT, "arms": ARMS}
        http.put(f"/experiments/{EXPERIMENT}", json=design).raise_for_status()
        for visit in itertools.count():
            if stopping.wait(1 / LISTS_PER_SECOND):
                return
            shopper = visit // LISTS_PER_NEWCOMER + int(shop.rng.integers(shop.shoppers))
            # A shopper who meets an error, as when the server is stopping, just leaves.
            with suppress(httpx.HTTPError):
                _visit(shop, http, shopper)


def _visit(shop: SimulatedShop, http: httpx.Client, shopper: int) -> None:
    user = user_id(shopper)
    response = http.get(f"/recommend/{user}", params={"placement": PLACEMENT})
    served = response.raise_for_status().json()
    clicked = shop.clicks(shopper, [item["item_id"] for item in served["items"]])
    if clicked:
        click = {"user_id": user, "type": "click", "list_id": served["list_id"]}
        purchase = {"user_id": user, "type": "purchase"}
        events = [click | {"item_id": item_id} for item_id in clicked]
        events += [purchase | {"item_id": item_id} for item_id in shop.purchases(clicked)]
        http.post("/events", json=events)
