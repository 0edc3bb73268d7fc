"""What a training works out before a stage, and must find unchanged when it resumes."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.model.weights import load_tensors, save_tensors

__all__ = ["kept"]


def kept(folder: Path, compute: Callable[[], Any], *basis: object) -> Any:
    """The tensors or plain values that ``compute`` gave when they were first wanted for this ``basis``.

    Another processor, or another number of cores, would round them otherwise, and a checkpoint would no longer fit.
    """
    path = folder / f"{fingerprint(*basis)}.pt"
    with FileLock(path.with_name(f".{path.stem}.lock")):  # every process of a training asks at once
        if not path.exists():
            save_tensors(compute(), path)
    return load_tensors(path)
