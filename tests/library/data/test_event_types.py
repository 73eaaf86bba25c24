import pytest

from fairtail.data import event_types
from fairtail.data.event_types import DESCRIPTIONS, meaning_of
from fairtail.data.like_rule import LikeRule

NAMES = {
    "purchase": """purchase, buy, order, transaction, Order Completed, Placed Order, Payment, paid,
        Ordered Product, conversion, checkout_completed, in_app_purchase, bought, sale,
        purchasedObjectIDsAfterSearch, partially_refunded""",
    "intent": """cart, add_to_cart, Product Added, Product Added to Wishlist, begin_checkout,
        Checkout Started, Checkout Step Completed, add_payment_info, add_shipping_info, view_cart,
        Payment Info Entered, like, favourite, fav, star, thumbs up, add to wish list,
        InitiateCheckout, add to basket""",
    "view": """view, view_item, select_item, Product Viewed, Product Clicked, click, read, play,
        watch, rate, rating, Product Reviewed, page_view, listing viewed, select_promotion, pv,
        view playlist, clickedObjectIDsAfterSearch, return visit, detail-page-view, watched show""",
    "other": "sampled, border, track, nota, noted, Noël, 7, 購入",
    "impression": """impression, view_item_list, Product List Viewed, Product List Filtered,
        view_promotion, Promotion Viewed, view_search_results, recommendation shown,
        collection_viewed, product impressions""",
    "neutral": """payment_failed, Order Failed, skip, Coupon Removed, refund rejected, unpaid,
        checkout cancelled, Products Searched, Order Updated, remove dislike, not purchased""",
    "removal": """remove_from_cart, Product Removed, Product Removed from Wishlist, cart remove,
        product_removed_from_cart, unfavourite, unstar, delete from basket""",
    "dislike": """dislike, unlike, thumbs_down, thumb down, not interested, hide, hidden, downvote,
        Don't like, disliked, remove like""",
    "refund": """refund, return, Order Refunded, Order Cancelled, order canceled, cancellation,
        Cancelled Order, voided, returned, purchase_refund, chargeback""",
}


@pytest.mark.parametrize(
    ("name", "meaning"),
    [(name.strip(), meaning) for meaning, names in NAMES.items() for name in names.split(",")],
)
def test_a_type_means_the_same_in_every_spelling(name, meaning):
    words = name.replace("_", " ").replace("-", " ").split()
    spellings = [name, name.upper(), "-".join(words), "".join(words).lower(), " ".join(words[::-1])]
    assert {spelling: meaning_of(spelling) for spelling in spellings} == dict.fromkeys(
        spellings, meaning
    )


def test_every_meaning_is_described():
    assert DESCRIPTIONS.keys() == NAMES.keys()


def test_types_that_each_hold_an_id_are_matched_against_the_phrases_once():
    before = event_types._meaning.cache_info().misses
    names = [f"viewed_{number}" for number in range(20_000)]
    assert LikeRule().read(names, [None] * len(names), [None] * len(names)).likes.all()
    assert event_types._meaning.cache_info().misses - before <= 1
    assert event_types._words_of.cache_info().currsize < len(names)
