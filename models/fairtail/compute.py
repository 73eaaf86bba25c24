"""Compiled kernels, and the threads that run them."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba.typed
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

from fairtail.kernel_cache import KernelCache

_CGROUP = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# Reordering sums is what lets loops use SIMD. NaN and infinity must keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_CACHE_LINE = 64
_spared = 0


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a serial loop that releases the GIL."""
    return _compile(function, allocates=True)


def kernel_in_place[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that makes no array and returns none, so that numba need count no references.

    Each count is an atomic instruction, and an inner loop can spend most of its time on them.
    """
    return _compile(function, allocates=False)


def _compile[**P, R](function: Callable[P, R], *, allocates: bool) -> Callable[P, R]:
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "_nrt": allocates}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No folder is writable, as in a read-only container.
        compiled._cache = KernelCache(function)
    return cast(Callable[P, R], compiled)


@kernel
def packed[R](value: R) -> Sequence[R]:
    """A list of this one tuple of arrays, which a kernel takes at the cost of a single argument.

    numba would otherwise look over every array of the tuple, on every call.
    """
    box: list[R] = numba.typed.List()
    box.append(value)
    return box


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        read, keep, data = number(0), number(3), number(1)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), read, keep, data])

    return numba.void(numba.int64), generate


@kernel
def fetch_row(address: int, width: int, row: int) -> None:
    """Start to read a row of floats. A loop over random rows otherwise mostly waits for memory."""
    for offset in range(0, width * 4, _CACHE_LINE):
        _prefetch(np.int64(address) + row * width * 4 + offset)


def cgroup_limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and each one above it.

    `controller` is "" for version 2. A group with no limit, "max" or -1, is left out.
    """
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError):
                    files = [_CGROUP / controller / group / name for name in names]
                    words = " ".join(file.read_text() for file in files).split()
                    if words[0].isdigit():
                        yield list(map(int, words))


def cpu_quota() -> int | None:
    """The CPUs that a container or a service may use, which can be far fewer than it sees."""
    limits = [
        *cgroup_limits("", "cpu.max"),
        *cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min((math.ceil(quota / period) for quota, period in limits), default=None)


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
    return min(visible or 1, cpu_quota() or 1 << 16)


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()


def in_blocks[R](work: Callable[[int, int], R], total: int, block: int) -> list[R]:
    """Call `work(start, stop)` over `range(total)` on all CPUs, and give the results in order."""
    starts = range(0, total, block)
    if len(starts) < 2 or cpu_count() == 1:
        return [work(start, min(start + block, total)) for start in starts]
    # Every CPU is busy already, so BLAS threads inside `work` would only be in the way.
    with _native_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(lambda start: work(start, min(start + block, total)), starts))
