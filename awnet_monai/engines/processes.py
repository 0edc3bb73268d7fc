"""Working as one of several processes under ``torchrun``. Alone, each function does the obvious."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from awnet_monai.io.study.lock import locked

__all__ = ["from_all", "from_first", "holding", "join_processes", "launched", "leave_processes", "rank", "world_size"]

T = TypeVar("T")


def launched() -> bool:
    """Whether ``torchrun`` started this process along with others."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def join_processes(device: torch.device) -> None:
    """Connect to the other processes, if there are any."""
    if launched() and not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # A process that finishes its share of a cohort early may wait long for the rest.
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=24))


def leave_processes() -> None:
    """Disconnect, once all have finished."""
    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def holding(folder: Path) -> AbstractContextManager[None]:
    """Lock an output folder, in the first process on behalf of all."""
    return locked(folder) if rank() == 0 else nullcontext()


def from_first(value: T) -> T:
    """The first process's ``value``, in every process."""
    box = [value]
    if dist.is_initialized():
        dist.broadcast_object_list(box)
    return box[0]


def from_all(value: T) -> list[T]:
    """Every process's ``value``, in every process."""
    values: list[Any] = [value] * world_size()
    if dist.is_initialized():
        dist.all_gather_object(values, value)
    return values
