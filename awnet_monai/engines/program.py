"""What a config sets up when it runs as a program. Parts that run inside someone else's program leave it alone."""

from __future__ import annotations

import ctypes
import platform

from awnet_monai.errors import report_errors_briefly

__all__ = ["keep_freed_memory", "start_program"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def start_program() -> None:
    """Report errors in one line, and reuse memory."""
    report_errors_briefly()
    keep_freed_memory()


def keep_freed_memory() -> None:
    """glibc would hand each large tensor back to the system, and faulting in the next costs more than using it."""
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**27)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
