"""The one progress bar."""

from __future__ import annotations

import sys
from typing import Any

from tqdm import tqdm

from awnet_monai.engines import processes

__all__ = ["progress_bar"]


def progress_bar(name: str, unit: str, total: int, done: int = 0) -> Any:
    """Show rate and time left on standard error: live in a terminal, and twice a minute in a log."""
    interval = 0.2 if sys.stderr.isatty() else 30
    quiet = processes.rank() > 0
    return tqdm(desc=name, unit=unit, total=total, initial=done, mininterval=interval, maxinterval=60, disable=quiet)
