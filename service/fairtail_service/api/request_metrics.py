"""Request metrics for Prometheus, added up over the workers of one server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from prometheus_client import Histogram, Metric
from prometheus_client.multiprocess import MultiProcessCollector

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}


class RequestMetrics:
    """One histogram gives latency, and by its count and status, traffic and errors."""

    def __init__(self) -> None:
        self._durations = Histogram(
            "fairtail_request_duration_seconds",
            "Time taken to answer a request.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=None,
        )
        self._by_labels: dict[tuple[str, str, int], Histogram] = {}

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        """`route` is the template, so that no caller can make the labels many."""
        labels = method if method in _METHODS else "other", route, status
        if labels not in self._by_labels:
            self._by_labels[labels] = self._durations.labels(*labels)
        self._by_labels[labels].observe(seconds)

    def collect(self) -> list[Metric]:
        if _FOLDER_VARIABLE in os.environ:
            return list(MultiProcessCollector(None).collect())  # type: ignore[no-untyped-call]
        return list(self._durations.collect())


@contextmanager
def shared_between_workers() -> Iterator[None]:
    """Workers that start inside this block keep their metrics where each can read them all."""
    with TemporaryDirectory(prefix="fairtail-metrics-") as folder:
        os.environ[_FOLDER_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[_FOLDER_VARIABLE]
