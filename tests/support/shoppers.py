"""Clicks on served lists, and the live figures that they lead to."""

from tests.support.calls import ok
from tests.support.service import eventually


def like(served, item_id, **fields):
    """The event that a shop sends when someone likes an item of a list."""
    ids = {"user_id": served["user_id"], "item_id": item_id, "list_id": served["list_id"]}
    return ids | fields


def post(http, *events):
    ok(http.post("/events", json=events))


def bias_of(http, **filters):
    return ok(http.get("/metrics/bias", params=filters))


def bias_after(http, lists, **filters):
    """The figures, once that many lists have reached them."""
    return eventually(lambda: (bias := bias_of(http, **filters))["lists"] >= lists and bias)
