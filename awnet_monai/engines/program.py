"""What a config sets up when it runs as a program. Parts that run inside someone else's program leave it alone."""

from __future__ import annotations

import ctypes
import platform

__all__ = ["keep_freed_memory"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc would hand each large tensor back to the system, and faulting in the next costs more than using it."""
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**27)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
