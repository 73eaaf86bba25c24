"""Training on several machines. Under `torchrun`, each process is a *rank*.

Every rank holds the same data and runs the same code, and they share out the heavy sums. With one
rank, nothing here imports torch.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import environ
from typing import Any

from fairtail.compute import in_blocks


def _group() -> Any:
    """`torch.distributed`, if this process has joined a group."""
    distributed = sys.modules.get("torch.distributed")
    joined = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if joined else None


def rank() -> int:
    return group.get_rank() if (group := _group()) else 0


def count() -> int:
    return group.get_world_size() if (group := _group()) else 1


@contextmanager
def joined() -> Iterator[None]:
    """Join the ranks that `torchrun` started, if there are several."""
    if int(environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    # Optimisers import this late, and it would then hold on to the group. The group's threads would
    # outlive it, and can abort the process as it exits.
    import torch.distributed.nn
    from torch import distributed

    if torch.cuda.is_available():
        torch.cuda.set_device(int(environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group("gloo")
    try:
        yield
        distributed.barrier()  # A rank that leaves early makes the others abort.
    finally:
        distributed.destroy_process_group()


def from_first[R](value: R) -> R:
    """Rank 0's value, on every rank. Ranks that decided for themselves could fall out of step."""
    box = [value]
    if group := _group():
        group.broadcast_object_list(box)
    return box[0]


def in_shared_blocks[R](work: Callable[[int, int], R], total: int, block: int) -> list[R]:
    """`in_blocks`, with the blocks dealt out among the ranks. Every rank gets every result."""
    ranks, starts = count(), range(0, total, block)
    mine = starts[rank() :: ranks]
    results = in_blocks(lambda n, _: work(mine[n], min(mine[n] + block, total)), len(mine), 1)
    by_rank = [results] * ranks
    if group := _group():
        group.all_gather_object(by_rank, results)
    return [by_rank[number % ranks][number // ranks] for number in range(len(starts))]
