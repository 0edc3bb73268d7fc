"""How a program starts, and how it uses the machine's memory."""

from __future__ import annotations

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType, SimpleNamespace
from typing import Any

import psutil

__all__ = ["keep_freed_memory", "quick_imports", "usual_workers"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_CASE_BYTES = 2 * 10**9  # for one of the largest
_MOST_WORKERS = 8  # more would only wait for Python's lock
_CONTAINERS_LIMIT = Path("/sys/fs/cgroup/memory.max")
# What stands for a slow module while MONAI is imported. With None, it seems not to be installed.
_NOT_FOR_MONAI: dict[str, Any] = {
    **dict.fromkeys(("transformers", "matplotlib.pyplot", "scipy.signal")),  # for text, notebooks and ultrasound
    # ignite only asks whether an optimiser is of this kind, and ours are not.
    "torch.distributed.optim": SimpleNamespace(ZeroRedundancyOptimizer=NoneType),
}


@contextmanager
def quick_imports() -> Iterator[None]:
    """For the command's first import of torch and MONAI, which makes a million objects and no garbage."""
    hidden = {name: instead for name, instead in _NOT_FOR_MONAI.items() if name not in sys.modules}
    sys.modules.update(hidden)
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()


def usual_workers() -> int:
    """How many cases there is memory for."""
    room = psutil.virtual_memory().available
    if _CONTAINERS_LIMIT.exists() and (limit := _CONTAINERS_LIMIT.read_text().strip()).isdigit():
        room = min(room, int(limit))
    return int(min(max(room // _CASE_BYTES - 1, 1), _MOST_WORKERS))


def keep_freed_memory() -> None:
    """glibc would hand each large tensor back to the system, and faulting in the next costs more than using it.

    A config sets this when it runs as a program. Parts that run inside someone else's leave it alone.
    """
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**27)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
