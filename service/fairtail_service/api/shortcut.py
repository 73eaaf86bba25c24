"""A way past the framework for well-formed requests for lists.

Routing and solving a route's parameters cost several times what the list does. This checks the same
key and the same options, and calls the same functions. What it cannot read goes the long way, to
get its error there.
"""

import json
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

from starlette.datastructures import QueryParams
from starlette.types import Scope

from fairtail.data.fields import clean_id
from fairtail_service.api import recommend
from fairtail_service.api.context import Context
from fairtail_service.api.list_schemas import ListOptions, ListRequest
from fairtail_service.api.lists import Order

Match = tuple[str, Callable[[], Awaitable[bytes]]]
"""The route's template, and a function that gives the response's body."""

_REPEATABLE = ("category", "exclude")
_LONGEST_QUERY = 2000  # It bounds the cache.
_ROUTES: dict[str, tuple[str, Callable[[Context, str, Order], Awaitable[bytes]]]] = {
    "recommend": ("/recommend/{user}", recommend.list_for_user),
    "similar": ("/similar/{item}", recommend.list_for_item),
}


class Shortcut:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._order_of = lru_cache(maxsize=256)(self._read_order)

    def match(self, scope: Scope) -> Match | None:
        name, _, given_id = scope["path"][1:].partition("/")
        query = scope["query_string"]
        if scope["method"] != "GET" or name not in _ROUTES or len(query) > _LONGEST_QUERY:
            return None
        try:
            subject, order = clean_id(given_id), self._order_of(query)
        except ValueError:
            return None
        template, make_list = _ROUTES[name]
        return template, lambda: make_list(self._context, subject, order)

    def match_post(self, body: bytes) -> Match | None:
        try:
            request = ListRequest.model_validate(json.loads(body))
        except (ValueError, RecursionError):
            return None
        return "/recommend", lambda: recommend.list_for_request(self._context, request)

    def _read_order(self, query: bytes) -> Order:
        given = QueryParams(query)
        values: dict[str, Any] = {
            name: given.getlist(name) if name in _REPEATABLE else given[name] for name in given
        }
        return Order.of(ListOptions.model_validate(values), self._context.settings)
