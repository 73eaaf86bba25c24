"""What every request passes through: its id, the guards, the fast path, metrics and the log."""

import logging
import re
import secrets
from itertools import count
from time import perf_counter

from fastapi import FastAPI
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from fairtail_service.api.access import Access, refuse_other_sites
from fairtail_service.api.errors import EXPECTED, error_response
from fairtail_service.api.limits import admit_body
from fairtail_service.lists.fast_path import FastPath
from fairtail_service.logs import request_id

ANSWER_AT_ONCE = "fairtail.answer_at_once"
"""In the scope, a function that sends a request id and some JSON in one packet, or gives False."""

_GIVEN_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_JSON = b"content-type", b"application/json"
_TRAFFIC = ("/events", "/recommend")

logger = logging.getLogger(__name__)


class Gateway:
    """It wraps the whole application, because even FastAPI's outer layers take a list's time."""

    def __init__(self, app: FastAPI, access_log: bool) -> None:
        self.state = app.state
        self._app = app
        self._access: Access = app.state.access
        self._access_log = access_log
        self._ids = count(secrets.randbits(62) | 1 << 62)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = perf_counter()
        path, headers = scope["path"], dict(scope["headers"])
        given_id = headers.get(b"x-request-id")
        own_id = given_id if given_id and _GIVEN_ID.fullmatch(given_id) else b"%x" % next(self._ids)
        request_id.set(own_id.decode())
        route, status, answer_at_once = None, 0, scope.pop(ANSWER_AT_ONCE, None)

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", own_id)]
                if status == 307:
                    MutableHeaders(scope=message)["location"] = _with_other_slash(scope)
            await send(message)

        try:
            if self._access.keyless:
                refuse_other_sites(path, headers)
            if scope["method"] != "GET":
                receive = admit_body(path, headers, self._access, receive)
            fast_path: FastPath = self.state["fast_path"]
            found, receive = await fast_path.match(scope, receive)
            if found:
                route, make_list = found
                self._access.require_key(headers)
                body = await make_list()
                if answer_at_once and answer_at_once(own_id, body):
                    status = 200
                else:
                    head = [_JSON, (b"content-length", b"%d" % len(body))]
                    await reply({"type": "http.response.start", "status": 200, "headers": head})
                    await send({"type": "http.response.body", "body": body})
            else:
                await self._app(scope, receive, reply)
        except Exception as error:
            if not isinstance(error, EXPECTED):
                logger.exception("A request failed.")
            if not status:
                await error_response(error)(scope, receive, reply)
        # The template, never the path: an id in a log would outlive its user's erasure.
        route = route or getattr(scope.get("route"), "path_format", "unmatched")
        self._note(scope["method"], route, status, perf_counter() - started)

    def _note(self, method: str, route: str, status: int, seconds: float) -> None:
        self.state["context"].requests.observe(method, route, status, seconds)
        if self._access_log or status >= 400 or (method != "GET" and route not in _TRAFFIC):
            fields = {"method": method, "route": route, "status": status}
            logger.info("Answered a request.", extra=fields | {"ms": round(seconds * 1000, 2)})


def _with_other_slash(scope: Scope) -> str:
    """Where the router sends a path with a slash too many or too few at its end.

    As a relative address, it keeps the scheme, host and prefix of whatever proxy is in front.

    >>> _with_other_slash({"raw_path": b"/metrics/bias/", "query_string": b"tag=home"})
    '../bias?tag=home'
    """
    path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
    bare = path.rstrip("/")
    last, slashes = bare.rpartition("/")[2], len(path) - len(bare)
    return ("../" * slashes + last if slashes else f"./{last}/") + (query and f"?{query}")
