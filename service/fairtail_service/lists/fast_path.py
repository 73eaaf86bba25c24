"""A way past the framework for well-formed requests for lists.

Routing and solving a route's parameters cost several times what the list does. This checks the same
key and the same options, and calls the same functions. What it cannot read goes the long way, to
get its error there.
"""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache, partial

from starlette.datastructures import QueryParams
from starlette.types import Message, Receive, Scope

from fairtail.data.fields import clean_id
from fairtail.errors import BadInput
from fairtail_service.api.context import Context
from fairtail_service.lists.options import ListRequest, ListSpec, options_of, resolve
from fairtail_service.lists.routes import list_for_item, list_for_user

_LONGEST_QUERY = 2000  # It bounds the cache.
_FRACTIONAL_ALPHA = re.compile(rb"(?<![^&])alpha=(0\.\d+)(?![^&])")
_GET_ROUTES: dict[str, tuple[str, Callable[[Context, str, ListSpec], Awaitable[bytes]]]] = {
    "recommend": ("/recommend/{user}", list_for_user),
    "similar": ("/similar/{item}", list_for_item),
}

Match = tuple[str, Callable[[], Awaitable[bytes]]]
"""The route's template, and a function that gives the response's body."""


class FastPath:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._placements = context.state.placements
        self._spec_of = lru_cache(maxsize=256)(self._read_spec)

    async def match(self, scope: Scope, receive: Receive) -> tuple[Match | None, Receive]:
        """With no match, the `receive` still gives the whole body to the framework."""
        if self._placements is not self._context.state.placements:
            self._placements = self._context.state.placements
            self._spec_of.cache_clear()
        method, path, query = scope["method"], scope["path"], scope["query_string"]
        name, _, given_id = path[1:].partition("/")
        if method == "GET" and name in _GET_ROUTES and len(query) <= _LONGEST_QUERY:
            route, make_list = _GET_ROUTES[name]
            try:
                subject, spec = clean_id(given_id), self._spec_of(query)
            except ValueError, BadInput:
                return None, receive
            return (route, partial(make_list, self._context, subject, spec)), receive
        if (method, path, query) == ("POST", "/recommend", b""):
            body, receive = await _peek(receive)
            with suppress(ValueError, RecursionError, BadInput):
                request = ListRequest.model_validate(json.loads(body))
                spec = resolve(request, self._context.settings, self._placements)
                return (path, partial(list_for_user, self._context, request.user_id, spec)), receive
        return None, receive

    def _read_spec(self, query: bytes) -> ListSpec:
        """Callers who steer alpha send a new one each time, with the same other options."""
        if found := _FRACTIONAL_ALPHA.search(query):
            rest = query[: found.start(1)] + b"0" + query[found.end(1) :]
            return self._spec_of(rest).at_alpha(float(found[1]))
        return resolve(options_of(QueryParams(query)), self._context.settings, self._placements)


async def _peek(receive: Receive) -> tuple[bytes, Receive]:
    """The body if it came in one piece, and a `receive` that still gives all of it."""
    unread = [await receive()]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return b"" if unread[0].get("more_body") else unread[0].get("body", b""), replay
