"""Invented files in the layouts of vendors' exports, read with no flags."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairtail.data.catalogue import Item
from fairtail.files import read_catalogue
from tests.support.tables import ms, read

NOON, UNIX = ms("2025-05-20T12:00"), ms("2025-05-20T12:00") // 1000


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_shopify_orders_pass_their_status_to_their_further_lines(saved):
    text = """Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,\
Lineitem sku,Cancelled at
#1,a@x.org,paid,2025-05-20 14:00:00 +0200,2,Kite,kite,
#2,b@x.org,refunded,2025-05-20 14:00:00 +0200,1,Kite,kite,
#2,,,,1,Reel,reel,
#3,c@x.org,partially_refunded,2025-05-20 14:00:00 +0200,1,Reel,reel,
#4,d@x.org,pending,2025-05-20 14:00:00 +0200,1,Reel,reel,2025-05-21 09:00:00 +0200
"""
    assert read(saved(text))[0] == [
        ("a@x.org", "kite", NOON, "purchase", None, 2),
        ("b@x.org", "kite", NOON, "refund", None, 1),
        ("b@x.org", "reel", NOON, "refund", None, 1),
        ("c@x.org", "reel", NOON, "purchase", None, 1),
        ("d@x.org", "reel", NOON, "refund", None, 1),
    ]
    assert {row[3] for row in read(saved(text), status="none")[0]} == {"purchase"}


def test_a_shop_with_no_skus_has_names_for_ids(saved):
    text = "Name,Email,Lineitem quantity,Lineitem name,Lineitem sku\n#1,a@x.org,1,Kite,\n"
    assert read(saved(text))[0][0][1] == "Kite"
    text = "Handle,Title,Variant SKU,Variant Price\nkite,Kite,,9\nkite,,,\n"
    assert read_catalogue(saved(text)) == {"kite": Item("Kite", value=9)}


@pytest.mark.parametrize(
    "header",
    [
        "order_id,status,customer_user,product_id,qty",
        "Order Number,Order Status,Email (Billing),SKU,Quantity",
        "increment_id,status,customer_email,sku,qty_ordered",
    ],
)
def test_woocommerce_and_magento_orders(header, saved):
    statuses = ["wc-completed", "Processing", "wc-cancelled", "canceled", "Failed", "Refunded"]
    lines = [f"{n},{status},{n + 1},kite,1\n" for n, status in enumerate(statuses)]
    types = [row[3] for row in read(saved(header + "\n" + "".join(lines)))[0]]
    assert types == ["purchase", "purchase", "refund", "refund", "failed", "refund"]


def test_a_status_changes_only_sales(saved):
    rows, _ = read(saved("user,item,type,status\na,x,view,cancelled\na,y,buy,cancelled\n"))
    assert [row[3] for row in rows] == ["view", "refund"]


def test_a_review_that_names_its_order_is_no_purchase(saved):
    assert read(saved("order_id,user,item,rating\n1,a,x,2\n"))[0][0][3] == ""


def test_shopify_products(saved):
    text = """Handle,Title,Vendor,Product Category,Type,Tags,Published,Variant SKU,\
Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,\
Image Src,Status
kite,Kite,Aero,"Toys, Games > Kites",Stunt,,true,kite-s,shopify,3,deny,20,1.jpg,active
kite,,,,,,,kite-l,shopify,0,deny,25,2.jpg,
kite,,,,,,,kite-xl,shopify,0,continue,30,,
kite,,,,,,,,,,,,3.jpg,
kite,,,,,,,,,,,,4.jpg,
reel,Reel,,,,Spare,true,reel-s,,0,deny,5,,active
tail,Tail,,,,,true,tail-s,shopify,9,deny,2,,draft
tail,,,,,,,tail-l,shopify,9,deny,3,,
"""
    kinds = ("Toys, Games", "Kites", "Toys, Games > Kites", "Stunt")
    assert read_catalogue(saved(text)) == {
        "kite-s": Item("Kite", kinds, 20, True, {"vendor": "Aero"}),
        "kite-l": Item("Kite", kinds, 25, False, {"vendor": "Aero"}),
        "kite-xl": Item("Kite", kinds, 30, True, {"vendor": "Aero"}),
        "reel-s": Item("Reel", ("Spare",), 5, True),
        "tail-s": Item("Tail", (), 2, False),
        "tail-l": Item("Tail", (), 3, False),
    }


def test_woocommerce_products(saved):
    text = """ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Stock,Sale price,\
Regular price,Categories,Parent
1,variable,kite,Kite,1,visible,1,,,,Toys,
2,variation,kite-s,Kite - S,1,visible,backorder,0,15,20,,kite
3,simple,reel,Reel,'-1,visible,1,4,,5,Parts,
4,simple,tail,Tail,1,hidden,1,4,,2,Parts,
"""
    assert read_catalogue(saved(text)) == {
        "kite": Item("Kite", ("Toys",), None, True),
        "kite-s": Item("Kite - S", ("Toys",), 15, True),
        "reel": Item("Reel", ("Parts",), 5, False),
        "tail": Item("Tail", ("Parts",), 2, False),
    }


def test_magento_products(saved):
    text = """sku,store_view_code,product_type,categories,name,product_online,visibility,price,\
special_price,qty,is_in_stock
kite,,configurable,Default Category/Toys,Kite,1,"Catalog, Search",20.000000,,0.0000,1
kite,de,configurable,,Drachen,,,,,,
reel,,simple,,Reel,2,"Catalog, Search",5.000000,4.000000,7.0000,1
tail,,simple,,Tail,1,Not Visible Individually,2.000000,,7.0000,1
"""
    assert read_catalogue(saved(text)) == {
        "kite": Item("Kite", ("Default Category", "Toys", "Default Category/Toys"), 20, True),
        "reel": Item("Reel", (), 4, False),
        "tail": Item("Tail", (), 2, False),
    }


@pytest.mark.parametrize("prefix", ["", "g:"])
def test_googles_product_feed(prefix, saved):
    names = ["id", "title", "availability", "price", "sale_price", "product_type", "brand"]
    text = "\t".join(prefix + name for name in names) + (
        "\nkite\tKite\tpreorder\t20.00 EUR\t\tToys > Kites\tAero"
        "\nreel\tReel\tout_of_stock\t5.00 EUR\t4.00 EUR\t\t\n"
    )
    assert read_catalogue(saved(text)) == {
        "kite": Item("Kite", ("Toys", "Kites", "Toys > Kites"), 20, True, {"brand": "Aero"}),
        "reel": Item("Reel", (), 4, False),
    }


def test_each_product_of_a_ga4_record_is_an_event(saved, tmp_path):
    def record(name, visitor, user, *items):
        listed = [{"item_id": item, "item_name": item.title(), "quantity": 1} for item in items]
        return {
            "event_date": "20250520",
            "event_timestamp": UNIX * 10**6,
            "event_name": name,
            "user_id": user,
            "user_pseudo_id": visitor,
            "device": {"category": "mobile"},
            "items": listed,
        }

    records = [record("view_item", "1.5", None, "kite"), record("page_view", "1.5", None)]
    records += [record("purchase", "2.5", "ann", "kite", "reel")]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "events.parquet")
    for path in saved(json_lines(*records)), tmp_path / "events.parquet":
        rows, summary = read(path)
        assert sorted(rows) == [
            ("1.5", "kite", NOON, "view_item", None, 1),
            ("2.5", "kite", NOON, "purchase", None, 1),
            ("2.5", "reel", NOON, "purchase", None, 1),
        ]
        assert summary.skipped["item is empty"].lines == [2]


def test_segment_has_a_product_in_one_place_or_another(saved):
    common = {"type": "track", "userId": "ann", "timestamp": "2025-05-20T12:00:00.000Z"}
    bought = {"order_id": "1", "products": [{"product_id": "reel", "quantity": 2}]}
    text = json_lines(
        common | {"event": "Product Viewed", "properties": {"product_id": "kite"}},
        common | {"event": "Order Completed", "properties": bought},
    )
    assert read(saved(text))[0] == [
        ("ann", "kite", NOON, "product viewed", None, None),
        ("ann", "reel", NOON, "order completed", None, 2),
    ]


def test_a_personalize_value_is_a_rating_only_where_the_event_is_one(saved):
    text = f"USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\na,x,{UNIX},Rating,2\n"
    rows, _ = read(saved(text + f"a,y,{UNIX},watch,0.3\n"))
    assert [row[3:5] for row in rows] == [("rating", 2), ("watch", None)]


def test_gorse(saved):
    feedback = {"FeedbackType": "star", "UserId": "a", "ItemId": "x", "Value": 1}
    assert read(saved(json_lines(feedback)))[0] == [("a", "x", None, "star", None, None)]
    item = {"ItemId": "x", "IsHidden": True, "Categories": ["Toys"], "Labels": {"a": 1}}
    assert read_catalogue(saved(json_lines(item))) == {"x": Item(None, ("Toys",), None, False)}


def test_recbole(saved):
    text = f"user_id:token\titem_id:token\trating:float\ttimestamp:float\n3\t8\t0\t{UNIX}\n"
    assert read(saved(text))[0] == [("3", "8", NOON, "", 0, None)]
    text = "item_id:token\tmovie_title:token_seq\tclass:token_seq\n8\tThe Kite\tDrama War\n"
    assert read_catalogue(saved(text)) == {"8": Item("The Kite", ("Drama", "War"))}


def test_algolia(saved):
    text = "userToken,objectID,eventType,eventName\nv,kite,click,Tile\n"
    assert read(saved(text))[0] == [("v", "kite", None, "click", None, None)]
    event = {"userToken": "v", "eventType": "conversion", "eventSubtype": "addToCart"}
    rows, _ = read(saved(json_lines(event | {"objectIDs": ["kite", "reel"]})))
    assert sorted(row[1:4:2] for row in rows) == [("kite", "addtocart"), ("reel", "addtocart")]
