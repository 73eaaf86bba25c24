"""Compiled kernels, and the threads that run them."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
R = TypeVar("R")

_CGROUP = Path("/sys/fs/cgroup")
# Reordering sums is what lets loops use SIMD. NaN and infinity must keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_spared = 0


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a serial loop that releases the GIL."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable, as in a read-only container.
        compiled = numba.njit(**options)(function)
    return cast(Callable[P, R], compiled)


def cpu_quota(cgroup: Path) -> int | None:
    """The CPUs that a container may use, which can be far fewer than the host shows it."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if all((cgroup / name).exists() for name in names):
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            return None if quota in ("max", "-1") else math.ceil(int(quota) / int(period))
    return None


def cpu_count() -> int:
    """The size for every thread pool."""
    return max(_usable_cpus() - _spared, 1)


def spare_cpus(count: int) -> None:
    """From now on, leave this many to other processes."""
    global _spared
    _spared = count


@cache
def _usable_cpus() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(visible or 1, cpu_quota(_CGROUP) or 1 << 16)


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()


def in_blocks(work: Callable[[int, int], R], total: int, block: int) -> list[R]:
    """Call `work(start, stop)` over `range(total)` on all CPUs, and give the results in order."""
    starts = range(0, total, block)
    if len(starts) < 2 or cpu_count() == 1:
        return [work(start, min(start + block, total)) for start in starts]
    # Every CPU is busy already, so BLAS threads inside `work` would only be in the way.
    with _native_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(lambda start: work(start, min(start + block, total)), starts))
