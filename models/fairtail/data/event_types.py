"""What an event's type means, however a shop or its tracker spells it.

A name is cut into known words, and the first phrase whose words are all there decides. So case,
punctuation, tense and word order do not matter: `remove_from_cart` is `Cart Item Removed`.
"""

import re
from functools import lru_cache
from typing import Literal

Meaning = Literal[
    "purchase", "intent", "view", "other", "impression", "neutral", "removal", "dislike", "refund"
]
Place = Literal["cart", "checkout", "list"]

DESCRIPTIONS: dict[Meaning, str] = {
    "purchase": "a purchase",
    "intent": "a cart, a wishlist or a like",
    "view": "a view, a play or a rating",
    "other": "a plain like",
    "impression": "only shown",
    "neutral": "no sign of taste",
    "removal": "taken out of a cart or a wishlist",
    "dislike": "a dislike",
    "refund": "a refund, a return or a cancellation",
}

_CART = "cart|basket|bag|checkout"
_LOOK = "view|click|open|visit|select|tap"
_UNDO = "remove|delete|undo|clear|cancel"
_REFUND = "refund|return|chargeback"
_LIKE = "like|love|upvote"

_PHRASES: list[tuple[Meaning, str]] = [
    # Something that did not happen, or was taken back, outranks the thing itself.
    ("dislike", f"not|no|dont|never {_LIKE}|interest|relevant|recommend|show, not for me"),
    ("neutral", "fail|failure|error|decline|deny|expire|unpaid|incomplete|skip|coupon, not|no"),
    ("neutral", f"{_UNDO}|reject {_REFUND}|dislike|hide|block, undislike|unhide|unblock"),
    ("neutral", f"cancel {_CART}, reject payment|order, update|edit order, search|filter clear"),
    ("view", f"return {_LOOK}|visitor|user|customer, {_LOOK} order|refund|sale"),
    ("purchase", f"partial|partially|partly {_REFUND}"),
    ("refund", f"{_REFUND}|cancellation|void|reversal|rma, charge back"),
    ("dislike", f"{_UNDO} {_LIKE}, thumb|vote down, swipe left, negative"),
    ("dislike", "dislike|unlike|downvote|hate|hide|dismiss|block|reject|uninterested|irrelevant"),
    ("removal", "cancel wish|wishlist|favorite, remove|delete|clear|empty cart|basket|bag"),
    ("refund", "cancel"),
    ("removal", "remove|delete|uncart|unsave|unstar|unfavorite|unfav|unbookmark|unfollow"),
    ("removal", "unsubscribe|unwish|unwishlist"),
    ("impression", "impression|exposure|expose"),
    # The steps of a checkout come before the sale, whose words they share.
    ("intent", "checkout step, payment|shipping info|method, purchase|buy intent"),
    ("intent", "begin|start|initiate|click|abandon|add order|purchase|buy|payment"),
    ("purchase", "checkout complete|success|finish, check out complete"),
    ("purchase", "purchase|buy|order|preorder|reorder|transaction|sale|sell|pay|payment"),
    ("purchase", "conversion|convert|booking|rent"),
    ("intent", f"{_CART}|{_LIKE}|add|atc|wish|wishlist|watchlist|favorite|fav|star|heart"),
    ("intent", "save|bookmark|follow|subscribe|share|collect|positive"),
    ("intent", "thumb|vote up, swipe right, check out"),
    ("view", "click|select|tap"),
    ("impression", "view list|promotion|promo|result|collection|category|banner|recommendation"),
    ("view", f"{_LOOK}|pv|detail|browse|read|play|watch|listen|stream|download|rate|review"),
    ("impression", "show|display|serve, filter list"),
    ("neutral", "search|scroll|login|logout|signup|pause, session start"),
]
"""In order. Commas part the phrases, spaces the words of one, and bars the choices for a word."""

_IN_THE_CART = frozenset(["cart", "basket", "bag", "atc", "uncart"])
_AT_THE_CHECKOUT = frozenset(
    f"{_LOOK}|checkout|check|payment|shipping|order|purchase|buy|update|abandon".split("|")
)
_ON_A_LIST = frozenset(
    f"{_LIKE}|wish|wishlist|watchlist|playlist|list|favorite|fav|star|heart|save|bookmark|follow|"
    "subscribe|share|collect|collection|positive|thumb|vote|swipe|unsave|unstar|unfavorite|unfav|"
    "unbookmark|unfollow|unsubscribe|unwish|unwishlist".split("|")
)

_FILLERS = """after an app article band book by content enter event feedback for from id in item
later listing movie my now object of off on page place playlist post product screen song the to
track video was"""
"""Words that decide nothing, but are needed to cut up a name such as `addtocart`."""

_IRREGULAR = {
    "bought": "buy",
    "sold": "sell",
    "paid": "pay",
    "began": "begin",
    "hid": "hide",
    "hidden": "hide",
    "shown": "show",
    "denied": "deny",
    "emptied": "empty",
    "removal": "remove",
    "successful": "success",
    **dict.fromkeys(["favourite", "favourites", "favourited"], "favorite"),
    **dict.fromkeys(["unfavourite", "unfavourited"], "unfavorite"),
}

_RULES = [
    (meaning, [frozenset(word.split("|")) for word in phrase.split()])
    for meaning, phrases in _PHRASES
    for phrase in phrases.split(",")
]
_WORDS = sorted({word for _, phrase in _RULES for choices in phrase for word in choices})
_WORDS += _FILLERS.split()
_STEMS = {
    form: word
    for word in _WORDS
    for root in (word.removesuffix("e"), word + word[-1])
    for form in (word + "s", root + "ed", root + "ing")
    if len(word) > 2 and word != "not"
}
_STEMS |= {word: word for word in _WORDS} | _IRREGULAR
_LONG_WORDS = re.compile("|".join(sorted((w for w in _STEMS if len(w) > 5), key=len, reverse=True)))
_LONGEST_WORD = max(map(len, _STEMS))


def meaning_of(type_name: str) -> Meaning:
    """An empty or unknown type is `other`.

    >>> [meaning_of(name) for name in ("Order Completed", "addToCart", "view_item")]
    ['purchase', 'intent', 'view']
    >>> [meaning_of(name) for name in ("removefromcart", "Order Refunded", "view_item_list")]
    ['removal', 'refund', 'impression']
    >>> [meaning_of(name) for name in ("thumbs-down", "payment_failed", "sampled", "")]
    ['dislike', 'neutral', 'other', 'other']
    """
    return _meaning(_words_of(type_name))


def place_of(type_name: str) -> Place:
    """Where an intent puts an item, or from where a removal takes it.

    >>> [place_of(name) for name in ("add", "remove_from_cart", "begin_checkout", "unfavorite")]
    ['cart', 'cart', 'checkout', 'list']
    """
    words = _words_of(type_name)
    if words & _ON_A_LIST and not words & _IN_THE_CART:
        return "list"
    return "checkout" if words & _AT_THE_CHECKOUT else "cart"


@lru_cache(4096)
def _meaning(words: frozenset[str]) -> Meaning:
    """Cached by the words, which stay few even where each type's name holds an id."""
    fitting = (meaning for meaning, phrase in _RULES if all(words & one for one in phrase))
    return next(fitting, "other")


@lru_cache(4096)
def _words_of(type_name: str) -> frozenset[str]:
    runs = re.findall(r"[^\W\d_]+", re.sub("['’]", "", type_name.lower()))
    return frozenset(word for run in runs for word in _words_in(run))


def _words_in(letters: str) -> list[str]:
    """The fewest known words that spell a run of letters. Failing that, the long ones within it:
    a short one may be there by chance, as `order` is in `border`.

    >>> _words_in("addedtocart"), _words_in("border"), _words_in("instorerefund")
    (['add', 'to', 'cart'], [], ['refund'])
    """
    spelled: dict[int, list[str]] = {0: []}  # By the number of letters that they spell.
    for start in range(len(letters)):
        if start in spelled:
            for end in range(start + 1, min(start + _LONGEST_WORD, len(letters)) + 1):
                if stem := _STEMS.get(letters[start:end]):
                    way = [*spelled[start], stem]
                    spelled[end] = min(spelled.get(end, way), way, key=len)
    return spelled.get(len(letters)) or [_STEMS[word] for word in _LONG_WORDS.findall(letters)]
