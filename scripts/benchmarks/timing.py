"""Timing one contender, in a fresh process so that its memory is its own. Needs Linux."""

import multiprocessing
import os
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

_ENOUGH_SECONDS, _MOST_RUNS = 4, 15


@dataclass(frozen=True)
class Timing:
    """``seconds`` is the median run's. ``megabytes`` is the peak above what the process held before its first run."""

    seconds: float
    megabytes: float
    result: Any


def measure(prepare, device, *arguments):
    """``prepare(folder, device, *arguments)`` returns the function to time. Its first run counts only if it is long."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, prepare, device, arguments).result()


def _measure(prepare, device, arguments):
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
        torch.manual_seed(0)
        run, times = prepare(Path(folder), device, *arguments), []
        Path("/proc/self/clear_refs").write_text("5")
        before = _peak()
        while sum(times) < _ENOUGH_SECONDS and len(times) <= _MOST_RUNS:
            result, start = None, time.perf_counter()
            result = run()
            if device == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
            if len(times) == 1 and times[0] < 2 * _ENOUGH_SECONDS:
                times[0] = 0
        megabytes = torch.cuda.max_memory_allocated() / 1e6 if device == "cuda" else _peak() - before
        getattr(run, "close", int)()
        return Timing(statistics.median(times[1:] or times), megabytes, result)


def _peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
