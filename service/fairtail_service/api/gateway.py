"""What every request passes through: its id, the guards, the body's limits, metrics and the log."""

import logging
import re
import secrets
from itertools import count
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairtail_service.api import limits
from fairtail_service.api.access import Access, Headers, refuse_other_sites
from fairtail_service.api.errors import EXPECTED, error_response
from fairtail_service.logs import request_id

_GIVEN_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_TRAFFIC = ("/events", "/recommend")

logger = logging.getLogger(__name__)


class Gateway:
    def __init__(self, app: ASGIApp, access: Access, access_log: bool) -> None:
        self._app = app
        self._access = access
        self._access_log = access_log
        self._ids = count(secrets.randbits(62) | 1 << 62)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        headers = dict(scope["headers"])
        given_id = headers.get(b"x-request-id")
        own_id = given_id if given_id and _GIVEN_ID.fullmatch(given_id) else b"%x" % next(self._ids)
        request_id.set(own_id.decode())
        shared = scope["app"].state
        route, status = None, 0

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", own_id)]
            await send(message)

        try:
            if self._access.keyless:
                refuse_other_sites(scope["path"], headers)
            if found := shared.shortcut.match(scope):
                route, make_list = found
                self._access.require_key(headers)
                body = await make_list()
                start = [
                    (b"content-type", b"application/json"),
                    (b"content-length", b"%d" % len(body)),
                ]
                await reply({"type": "http.response.start", "status": 200, "headers": start})
                await send({"type": "http.response.body", "body": body})
            else:
                await self._app(scope, self._admit_body(scope, headers, receive), reply)
        except Exception as error:
            if not isinstance(error, EXPECTED):
                logger.exception("A request failed.")
            if not status:
                await error_response(error)(scope, receive, reply)

        # The template, never the path: an id in a log would outlive its user's erasure.
        route = route or getattr(scope.get("route"), "path_format", "unmatched")
        method, seconds = scope["method"], perf_counter() - started
        shared.context.requests.observe(method, route, status, seconds)
        if self._access_log or status >= 400 or (method != "GET" and route not in _TRAFFIC):
            fields = {"method": method, "route": route, "status": status}
            logger.info("Answered a request.", extra=fields | {"ms": round(seconds * 1000, 2)})
        return None

    def _admit_body(self, scope: Scope, headers: Headers, receive: Receive) -> Receive:
        """Refuse what the headers allow us to, before any of the body is read."""
        announced = int(headers.get(b"content-length", 0))
        if not announced and b"transfer-encoding" not in headers:
            return receive
        weights = scope["path"].startswith("/weights/")
        self._access.require_key(headers, admin=weights)
        limit = limits.WEIGHTS_BODY_BYTES if weights else limits.BODY_BYTES
        _refuse_over(limit, announced)
        if (
            headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
            != b"application/json"
        ):
            raise HTTPException(415, "Send JSON, with the header `Content-Type: application/json`.")
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _refuse_over(limit, received)
            return message

        return receive_within_limit


def _refuse_over(limit: int, size: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is over {limit >> 20} MiB. Send less at a time.")
