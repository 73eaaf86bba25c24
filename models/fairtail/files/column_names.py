"""The names under which files hold each field: the usual ones, and those of vendors' exports."""

import re
from collections.abc import Sequence


def _names(words: str, endings: str = "") -> list[str]:
    """Each of the words, with each of the endings if there are any."""
    return [word + ending for ending in endings.split() or [""] for word in words.split()]


_USERS = "user customer client member visitor reviewer account buyer shopper listener"
_ITEMS = "item product movie article book track song game video content business artist"
_CODES = "id code key number no"
_ITEM_IDS = [*_names("itemid productid sku stockcode asin isbn"), *_names(_ITEMS, _CODES), "iid"]

EVENT_NAMES = {
    "user": _names(_USERS, _CODES) + _names(f"uid {_USERS} username customeremail email"),
    "item": _ITEM_IDS + _names(_ITEMS),
    "time": [
        *_names("timestamp datetime ts unixtime unixreviewtime timestampms timestamputc"),
        *_names("event invoice order purchase transaction", "timestamp datetime date time"),
        *_names("occurredat createdat purchasedat orderedat ratedat date time"),
    ],
    "type": _names("eventtype type event eventname action interactiontype behavior behaviour"),
    "rating": _names("rating ratings stars overall score bookrating"),
    "quantity": _names("quantity qty units plays playcount count"),
    # Not `id`, `order_id` or `invoice`: the lines of one order share those.
    "event_id": _names("eventid eventuuid"),
}
"""Best first, as `name_key` spells them. Release 0.1.0 read files of events by these alone, and
they tell which rows it has stored already. So a further name belongs in `VENDORS`."""

ITEM_NAMES = {
    "item": sorted(
        [*EVENT_NAMES["item"], "id"], key=lambda name: name in ("item", "product", "movie")
    ),
    "title": [
        *_names("title name"),
        *_names("item product movie book", "title name"),
        *_names("item product movie description"),
    ],
    "categories": [
        *_names("categories category genres genre productcategory categoryname categorycode"),
        *_names("categoryid producttype department tags"),
    ],
    "value": _names("value price unitprice sellingprice regularprice listprice saleprice margin"),
    "available": [
        *_names("available isavailable availability instock"),
        *_names("stock stockstatus stockquantity inventory inventoryquantity"),
    ],
}

BRAND_FIELDS = ("brand", "vendor", "seller", "supplier")
"""Attributes that need no flag."""

VENDORS = {
    "Any": {
        "visitor": "anonymous id, visitor id, guest id, client id",
        "email": "customer email, email, billing email, email address, user email, buyer email",
        "item": "product sku, item sku, variant id",
        "type": "behavior type, behaviour type, action type, interaction, activity, activity type",
        "quantity": "item quantity, product quantity",
        "price": "unit price, price, price each, price per unit",
        "order_id": "order id",
        # Marks a row of an order export.
        "order": """order id, order number, order no, order status, order date, invoice, invoice id,
            invoice no, invoice number, receipt id, receipt number, transaction id,
            purchase date""",
        "status": "order status, payment status, item status, order state, status",
        "cancelled": "cancelled at, canceled at, date cancelled",
        "sale": "sale price",
        "published": """active, is active, published, is published, visible, is visible, enabled,
            is enabled""",
        "hidden": "hidden, disabled, draft, archived, discontinued, sold out, out of stock",
        "state": "status, product status, visibility",
        "attributes": "attributes",
        "brand": "brand, brand name, product brand",
        "vendor": "vendor, vendor name, vendor id",
        "seller": "seller, seller name, seller id",
        "supplier": "supplier, supplier name, supplier id",
        "list": "items, products, events, item ids, product ids",
    },
    "Shopify": {
        "item": "Lineitem sku, Variant SKU",
        "item_name": "Lineitem name, Handle, URL handle",  # For a shop that has no SKUs.
        "time": "Paid at, Processed at",
        "quantity": "Lineitem quantity",
        "price": "Lineitem price",
        "order": "Lineitem quantity, Financial Status",
        "status": "Financial Status",
        # Only the first of the rows that share this has what they all have in common.
        "group": "Name if Financial Status, Handle, URL handle",
        "title": "Lineitem name if Name",
        "labels": "Type if Handle, Tags if Handle, Type if URL handle, Tags if URL handle",
        "taxonomy": "Product Category if Handle, Product Category if URL handle",
        "value": "Variant Price, Lineitem price",
        "available": "Variant Inventory Qty",
        "backorders": "Variant Inventory Policy, Continue selling when out of stock",
        "tracker": "Variant Inventory Tracker, Inventory tracker",
        "published": "Published on online store",
        "list": "line_items",
    },
    "WooCommerce": {
        "user": "customer_user, Customer User ID",
        "item": "item_product_id",
        "time": "date_created, date_created_gmt, post_date",
        "quantity": "product_qty",
        "status": "post_status",
        "group": "Parent if SKU, SKU if Parent",
        "state": "Visibility in catalog, post_status",
        "brand": "Brands",
    },
    "Magento": {
        "quantity": "qty_ordered",
        "order": "increment_id, qty_ordered",
        "sale": "special_price",
        "available": "is_in_stock, is_in_stock if qty, qty if product_online",
        "published": "product_online",
    },
    "Google's product feed": {
        "categories": "google_product_category",
        "taxonomy": "google_product_category",  # One path, whose commas are part of its names.
    },
    "GA4": {
        "visitor": "user_pseudo_id",
        "item_name": "item_name if event_name",
        "categories": "item_category",
        "labels": "item_category2, item_category3, item_category4, item_category5",
        "brand": "item_brand",
    },
    "Segment": {"item": "products.id, items.id", "time": "originalTimestamp, sentAt, receivedAt"},
    "Personalize": {
        "event_value": "EVENT_VALUE",
        "categories": "CATEGORY_L1",
        "labels": "CATEGORY_L2, CATEGORY_L3, GENRE_L2, GENRE_L3",
    },
    "Gorse": {"type": "FeedbackType", "event_value": "Value", "hidden": "IsHidden"},
    "RecBole": {"categories": "class"},
    "Algolia": {
        "user": "authenticatedUserToken",
        "visitor": "userToken",
        "item": "objectID, objectIDs",
        "subtype": "eventSubtype",
        "list": "objectIDs",
    },
    "Goodreads": {"item": "Book Id if ISBN13"},
}
"""A name counts in any file. One written `A if B` counts only beside a column B, and then leads."""

_PREFIX = re.compile(
    r"(?i)^(g:|properties_|((properties|ecommerce|line_?items|items|products|events|data)\.)+)"
)
_SUFFIX = re.compile(r":(token|float)(_seq)?$")


def name_key(name: str) -> str:
    """
    >>> name_key("Unit Price (EUR)"), name_key("unit_price")
    ('unitprice', 'unitprice')
    """
    return re.sub(r"(?<=.)[(\[][^()\[\]]*[)\]]|[\W_]", "", name).casefold()


def bare_name(name: str) -> str:
    """Without what a format puts around it.

    >>> [bare_name(name) for name in ("g:price", "properties.products.sku", "rating:float")]
    ['price', 'sku', 'rating']
    """
    return _SUFFIX.sub("", _PREFIX.sub("", name.strip()))


_VENDOR_NAMES = [
    (field, *map(name_key, entry.partition(" if ")[::2]))
    for fields in VENDORS.values()
    for field, entries in fields.items()
    for entry in entries.split(",")
]


def names_of(field: str, usual: Sequence[str] = (), header: Sequence[str] = ()) -> list[str]:
    """All the names of a field in a file with this header, best first.

    >>> names_of("title", ["name"]), names_of("title", ["name"], header=["Name"])
    (['name'], ['lineitemname', 'name'])
    """
    keys = {name_key(bare_name(name)) for name in header}
    entries = [(name, beside) for of, name, beside in _VENDOR_NAMES if of == field]
    leading = [name for name, beside in entries if beside and beside in keys]
    return [*leading, *usual, *(name for name, beside in entries if not beside)]
