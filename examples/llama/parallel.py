"""Tensor parallelism under torchrun, as in Megatron-LM (Shoeybi et al., 2019).

Each rank has some of the heads, some of the experts, and a part of each MLP. So each
block gives a part of its result, and the ranks add the parts up.
"""

import atexit
import math
import os

import torch
import torch.distributed as dist


def join(device: str) -> None:
    """Meets the other ranks, if torchrun started this process."""
    if dist.is_initialized() or not dist.is_torchelastic_launched():
        return
    if device == "cuda":
        rank, count = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
        if rank >= count:
            raise ValueError(f"each rank needs a GPU, and this host has {count}")
        torch.cuda.set_device(rank)
    dist.init_process_group("nccl" if device == "cuda" else "gloo")
    atexit.register(dist.destroy_process_group)


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def summed(part: torch.Tensor) -> torch.Tensor:
    if dist.is_initialized():
        dist.all_reduce(part)
    return part


def share(count: int, what: str, unit: int = 1) -> range:
    """Returns this rank's part of `count` things, cut at multiples of `unit`."""
    ranks = dist.get_world_size() if dist.is_initialized() else 1
    units = math.ceil(count / unit)
    if ranks > units:
        blocks = f" in blocks of {unit}" if unit > 1 else ""
        raise ValueError(f"{ranks} ranks cannot share {count} {what}{blocks}")
    start, stop = (units * r // ranks * unit for r in (rank(), rank() + 1))
    return range(start, min(stop, count))
