"""Keeps a run within the memory and the CPUs that its machine or container has."""

import os
from pathlib import Path

import scipy.linalg  # noqa: F401  It loads a BLAS of its own, which is to be limited too.
from threadpoolctl import ThreadpoolController

from fairtail.compute import cpu_count
from fairtail.errors import BadInput
from fairtail.settings import TrainSettings

_CGROUP_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
_VECTOR_COPIES = 10  # The vectors, their gradients, Adam's two moments, the best so far, the file.
_BYTES_PER_NEIGHBOUR = 24
_USABLE_SHARE = 0.8


def limit_threads() -> None:
    """BLAS sizes its pool to the host, whatever the container's limit."""
    for pool in ThreadpoolController().lib_controllers:
        pool.set_num_threads(min(pool.num_threads, cpu_count()))


def require_room(users: int, items: int, settings: TrainSettings) -> None:
    """Count what the settings can inflate. Left to itself, the trainer sizes to the data."""
    needed = (users + items) * (settings.dimensions or 0) * 4 * _VECTOR_COPIES
    if settings.model == "blend":
        needed += items * (settings.neighbours or 0) * _BYTES_PER_NEIGHBOUR
    if needed > _USABLE_SHARE * (limit := memory_limit()):
        raise BadInput(
            f"With {users:,} users and {items:,} items, these settings need about "
            f"{needed / 1e9:.1f} GB, and this machine has {limit / 1e9:.1f} GB. "
            "Lower dimensions or neighbours."
        )


def memory_limit() -> int:
    """In bytes: the container's limit, if it is below the host's."""
    limits = [Path(path).read_text().strip() for path in _CGROUP_LIMITS if Path(path).exists()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])
