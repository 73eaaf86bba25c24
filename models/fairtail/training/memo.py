"""Lets a comparison train a stage once, where several of its methods begin with the same one."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_results: ContextVar[dict[Hashable, Any]] = ContextVar("results")


@contextmanager
def sharing_stages() -> Iterator[None]:
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def shared[R](data: object, key: Hashable, stage: Callable[[], R]) -> R:
    """`stage()`, or inside `sharing_stages` its earlier result for this very data and key."""
    results = _results.get({})
    if (id(data), key) not in results:
        results[id(data), key] = data, stage()  # While `data` lives, nothing else can take its id.
    result: R = results[id(data), key][1]
    return result
