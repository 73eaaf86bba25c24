"""Notices through Redis. A Redis that is stopped or frozen slows no request."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from fairtail.errors import BadInput
from fairtail_service.storage.notices import Notices

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 0.25
_REST_SECONDS = 2.0  # After a failure, Redis is left alone for this long.
_PING_SECONDS = 30  # So that a quiet subscription notices a dead connection.
_GAP_SECONDS = 0.02  # Between notices, so that a burst of writes does not become one of reads.


class RedisNotices(Notices):
    def __init__(self, url: str, namespace: str) -> None:
        super().__init__()
        try:
            self._redis = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                health_check_interval=_PING_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
            self._redis.connection_pool.make_connection()  # Only this checks the URL's options.
        except ValueError, TypeError, redis.RedisError:  # They may quote the password.
            raise BadInput(
                "redis_url must look like redis://:password@host:6379/0, with rediss:// for TLS, "
                "or unix:///path/to/socket."
            ) from None
        self._channel = f"fairtail:{namespace}"
        self._resting_until = 0.0
        self._listening = False
        self._pending = threading.Event()
        self._closed = threading.Event()
        self._publisher = threading.Thread(target=self._publish_pending, daemon=True)
        self._publisher.start()

    async def wait(self) -> None:
        if not self._listening:
            self._listening = True
            loop = asyncio.get_running_loop()
            threading.Thread(target=self._listen, args=[loop], daemon=True).start()
        await super().wait()

    def publish(self) -> None:
        self._pending.set()

    def cached(self, key: str) -> bytes | None:
        value: bytes | None = self._try(lambda: self._redis.get(f"{self._channel}:{key}"))
        return value

    def cache(self, key: str, value: bytes, seconds: float) -> None:
        self._try(lambda: self._redis.set(f"{self._channel}:{key}", value, px=int(seconds * 1000)))

    def close(self) -> None:
        self._closed.set()
        self._pending.set()
        self._publisher.join()
        self._redis.connection_pool.disconnect(inuse_connections=False)

    def _try(self, command: Callable[[], Any]) -> Any:
        if time.monotonic() < self._resting_until:
            return None
        try:
            result = command()
        except redis.RedisError as error:
            if not self._resting_until:
                log.warning("Redis failed (%s). Carrying on without it.", type(error).__name__)
            self._resting_until = time.monotonic() + _REST_SECONDS
            return None
        self._resting_until = 0.0
        return result

    def _publish_pending(self) -> None:
        closing = False
        while not closing:
            self._pending.wait()
            self._pending.clear()
            closing = self._closed.is_set()
            self._try(lambda: self._redis.publish(self._channel, b""))
            self._closed.wait(_GAP_SECONDS)

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        while not self._closed.is_set():
            # RuntimeError: the loop has closed, and `close` is about to be called.
            with suppress(redis.RedisError, RuntimeError), self._redis.pubsub() as subscription:
                subscription.subscribe(self._channel)
                while not self._closed.is_set():
                    if subscription.get_message(timeout=1):
                        loop.call_soon_threadsafe(self._news.set)
            self._closed.wait(_REST_SECONDS)
