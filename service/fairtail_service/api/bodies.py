"""Refusing a request's body by its headers, before any of it is read or parsed."""

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from fairtail_service.api import limits
from fairtail_service.api.access import Access, Headers


def admit_body(path: str, headers: Headers, access: Access, receive: Receive) -> Receive:
    """Gives a `receive` that also stops a body of unannounced length at the limit."""
    announced = int(headers.get(b"content-length", 0))
    if not announced and b"transfer-encoding" not in headers:
        return receive
    weights = path.startswith("/weights/")
    # A route's own guard runs only after FastAPI has parsed the body.
    access.require_key(headers, admin=weights)
    limit = limits.WEIGHTS_BODY_BYTES if weights else limits.BODY_BYTES
    _refuse_over(limit, announced)
    media_type, _, _ = headers.get(b"content-type", b"").partition(b";")
    if media_type.strip().lower() != b"application/json":
        raise HTTPException(415, "Send JSON, with the header `Content-Type: application/json`.")
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        _refuse_over(limit, received)
        return message

    return receive_within_limit


async def peek_body(receive: Receive) -> tuple[bytes, Receive]:
    """The body if it came in one piece, and a `receive` that still gives all of it."""
    unread = [await receive()]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return b"" if unread[0].get("more_body") else unread[0].get("body", b""), replay


def _refuse_over(limit: int, size: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is over {limit >> 20} MiB. Send less at a time.")
