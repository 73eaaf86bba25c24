"""Which list gets a purchase, and which gives it back."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from fairtail_service.bias.cells import DAY
from fairtail_service.bias.revenue import forget_old_touches
from fairtail_service.settings import Settings
from fairtail_service.storage.database import Database
from fairtail_service.storage.schema import now_ms
from fairtail_service.storage.user_traces import touches
from tests.support.calls import ids, list_for, ok, post_event, put_item, refused
from tests.support.shoppers import bias_after, bias_of, like, post


@pytest.fixture
def served(client):
    """A list tagged `home`, whose first item costs 12.75."""
    served = list_for(client, "u0-0", tag="home")
    put_item(client, ids(served)[0], value=12.75)
    return served


def revenue(client, **filters):
    return bias_of(client, **filters)["revenue"]


def test_a_view_is_not_money_and_ten_bought_less_three_returned_are_seven(client, served):
    item = ids(served)[0]
    post(client, like(served, item, type="view"))
    assert revenue(client) == 0
    for _ in ("sent", "sent again"):
        post_event(client, "u0-0", item, type="purchase", quantity=10, event_id="sale")
    assert revenue(client) == 127.5
    post_event(client, "u0-0", item, type="Order Refunded", quantity=3)
    assert revenue(client) == 7 * 12.75
    post_event(client, "u0-0", item, type="purchase", quantity=-50)
    assert revenue(client) == 0


def test_a_click_holds_for_seven_days_and_for_that_user_and_item_only(client, served):
    (item, other, *_), clicked = ids(served), now_ms() - 8 * DAY
    post(client, like(served, item, type="click", timestamp=clicked))
    for user, bought, delay, price in [
        ("u0-0", item, -1, 1),
        ("u0-0", item, 7 * DAY, 2),
        ("u0-0", item, 7 * DAY + 1, 4),
        ("u0-1", item, DAY, 8),
        ("u0-0", other, DAY, 16),
    ]:
        post_event(client, user, bought, type="purchase", price=price, timestamp=clicked + delay)
    assert revenue(client) == 2


def test_the_last_click_gets_the_sale_and_a_refund_finds_its_order(client, served):
    item, mail = ids(served)[0], list_for(client, "u0-0", tag="mail")
    post_event(client, "u0-0", item, type="purchase", price=1, order_id="direct")
    post(client, like(served, item, type="purchase", price=10, order_id="first"))
    post(client, like(served, item, type="click"), like(mail, item, type="click"))
    post_event(client, "u0-0", item, type="purchase", price=100, order_id="second")
    for order_id, price in ("direct", 1), ("first", 10), ("first", 10):
        post_event(client, "u0-0", item, type="refund", price=price, order_id=order_id)
    assert (revenue(client, tag="home"), revenue(client, tag="mail")) == (0, 100)
    bias = bias_after(client, 2)
    assert sum(segment["revenue"] for segment in bias["segments"].values()) == 100
    assert sum(step["revenue"] for step in bias["series"]) == 100


def test_price_and_order_are_no_part_of_an_events_identity(client):
    sale = {"type": "purchase", "timestamp": 1_700_000_000}
    assert post_event(client, "ann", "tea", **sale)["accepted"] == 1
    assert post_event(client, "ann", "tea", **sale, price=3, order_id=7)["accepted"] == 0
    negative = {"user_id": "ann", "item_id": "tea", "price": -1}
    assert "price" in refused(client.post("/events", json=negative), 422)


def test_an_absurd_amount_is_left_out(client, served):
    post(client, like(served, ids(served)[0], type="purchase", price=1e30, quantity=1e30))
    assert revenue(client) == 0


def test_what_links_a_user_to_a_list_expires_or_is_erased(client, served, shop_home):
    theirs = list_for(client, "u0-1")
    post(client, like(served, ids(served)[0], type="click"), like(theirs, ids(theirs)[0]))
    post_event(client, "u0-0", ids(served)[0], type="purchase")
    ok(client.delete("/users/u0-1"))
    with closing(Database.open(Settings(home=shop_home))) as database:
        for days, left in (0, [0, 1]), (9, [1]), (32, []):
            with database.write() as connection:
                forget_old_touches(connection, now_ms() + days * DAY)
                assert sorted(connection.scalars(sa.select(touches.c.units))) == left
    assert revenue(client) == 12.75
