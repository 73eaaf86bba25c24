"""uvicorn's HTTP/1.1, with limits on a request's head and with no upgrades."""

from asyncio import TimerHandle, Transport
from functools import partial

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from fairtail_service.api.limits import HEAD_BYTES, SILENCE_SECONDS
from fairtail_service.server.gateway import ANSWER_AT_ONCE

_TOO_LARGE = (
    f"The URL and headers are over {HEAD_BYTES >> 10} KiB. Send long lists of ids in a POST."
)
_ANSWER = STATUS_LINE[200] + (
    b"%scontent-type: application/json\r\ncontent-length: %d\r\nx-request-id: %s\r\n\r\n%s"
)


def _answer_at_once(cycle: RequestResponseCycle, request_id: bytes, body: bytes) -> bool:
    """In the usual case. uvicorn would check each header, and write the head and body apart."""
    if not cycle.keep_alive or cycle.disconnected or cycle.flow.write_paused:
        return False
    usual = b"".join([b"%s: %s\r\n" % header for header in cycle.default_headers])
    cycle.response_started = cycle.response_complete = True
    cycle.transport.write(_ANSWER % (usual, len(body), request_id, body))
    cycle.on_response()
    return True


class _HeadTooLarge(Exception):
    pass


class Protocol(HttpToolsProtocol):
    """By itself, uvicorn buffers a head of any size, and waits for one for ever."""

    _deadline: TimerHandle | None = None
    _held_bytes = 0  # Received since the parser last gave us anything to pass on.
    _complete = False
    _refused = False
    _without_upgrade = b""

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_more()

    def connection_lost(self, exc: Exception | None) -> None:
        self._note_progress()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._refused:
            return
        self._unset_keepalive_if_required()
        self._held_bytes += len(data)
        self._complete = False
        try:
            self._feed(data)
        except httptools.HttpParserError as error:
            if isinstance(error.__context__, _HeadTooLarge):
                self._refuse(431, _TOO_LARGE)
            else:
                self._refuse(400, "This is not valid HTTP/1.1, or its URL is over 64 KiB.")
        else:
            if self._held_bytes > HEAD_BYTES:
                self._refuse(431, _TOO_LARGE)
        # A request can be answered, as with a 413, before the last of it has come.
        if self._refused or not self._complete or self.cycle.response_complete:
            self._await_more()

    def on_headers_complete(self) -> None:
        if self._held_bytes > HEAD_BYTES and len(self._head()) > HEAD_BYTES:
            raise _HeadTooLarge
        self._note_progress()
        if self.parser.should_upgrade():
            self._without_upgrade = self._head(leave_out=b"upgrade")
        else:
            super().on_headers_complete()
            self.scope[ANSWER_AT_ONCE] = partial(_answer_at_once, self.cycle)  # type: ignore[literal-required]

    def on_body(self, body: bytes) -> None:
        self._note_progress()
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._without_upgrade:
            self._note_progress()
            self._complete = True
            super().on_message_complete()

    def _feed(self, data: bytes | memoryview) -> None:
        """Java's client and `curl --http2` offer to upgrade, and the parser then skips the body.

        So such a request is parsed again, as if it had made no offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                if self.parser.get_method() == b"CONNECT":
                    raise httptools.HttpParserError from None
                data, self._without_upgrade = self._without_upgrade + data[upgrade.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)

    def _head(self, leave_out: bytes | None = None) -> bytes:
        version = self.parser.get_http_version().encode()
        first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        lines = (b"%s: %s" % header for header in self.headers if header[0] != leave_out)
        return b"\r\n".join([first, *lines, b"", b""])

    def _refuse(self, status: int, detail: str) -> None:
        """The rest is read and dropped. To close now would reset the connection and the answer."""
        self._refused = True
        body = orjson.dumps({"detail": detail})
        head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
        if self.cycle is not None:
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        self.transport.write(STATUS_LINE[status] + head % len(body) + body)
        self.transport.write_eof()

    def _await_more(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(SILENCE_SECONDS, self.transport.close)

    def _note_progress(self) -> None:
        self._held_bytes = 0
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None
