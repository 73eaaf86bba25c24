"""Keeps a run within the memory and the CPUs that its machine or container has."""

import os

import scipy.linalg  # noqa: F401  It loads a BLAS of its own, which is to be limited too.
from threadpoolctl import ThreadpoolController

from fairtail.compute import cgroup_limits, cpu_count
from fairtail.errors import BadInput
from fairtail.settings import TrainSettings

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
    """In bytes: the limit of the container or service, if it is below the host's."""
    limits = [*cgroup_limits("", "memory.max"), *cgroup_limits("memory", "memory.limit_in_bytes")]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(limit for [limit] in limits)])
