"""What one request may ask for. docs/api.md states each limit."""

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from fairtail_service.api.access import Access, Headers

HEAD_BYTES = 128 << 10
SILENCE_SECONDS = 10  # For a whole head to arrive, and then for each part of a body.
IDLE_SECONDS = 75  # Between requests. Load balancers keep 60, and must be the ones to close.
BODY_BYTES = 8 << 20
_BODY_BYTES_AT = {"weights": 32 << 20, "retrain": 1 << 20}
BATCH = 10_000  # Events or items.
WAITING_ROWS = 200_000
K = 1000
OFFSET = 10_000
HISTORY = 1000
LISTED_IDS = 10_000  # In `exclude` or `candidates`.
RULES = 100  # In `where` or `pin`.
CAPS = 10
WEIGHTED_ITEMS = 2_000_000


def admit_body(path: str, headers: Headers, access: Access, receive: Receive) -> Receive:
    """Refuse a body by its headers, before any of it is read or parsed.

    Gives a `receive` that also stops a body of unannounced length at the limit.
    """
    announced = int(headers.get(b"content-length", 0))
    if not announced and b"transfer-encoding" not in headers:
        return receive
    # A route's own guard runs only after FastAPI has parsed the body.
    access.require_key(headers, admin=path.startswith("/weights/"))
    limit = _BODY_BYTES_AT.get(path[1:].partition("/")[0], BODY_BYTES)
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


def _refuse_over(limit: int, size: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is over {limit >> 20} MiB. Send less at a time.")
