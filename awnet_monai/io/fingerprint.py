"""Short digests that tell whether files, weights or settings have changed."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

import torch

from awnet_monai.io.dicom_stacks import Stack
from awnet_monai.io.files import walk

__all__ = ["fingerprint"]


def fingerprint(*parts: object) -> str:
    """Digest plain values, objects by their attributes, tensors by content, and paths by name, size and time."""
    return hashlib.sha256(json.dumps(parts, default=_describe).encode()).hexdigest()[:24]


def _describe(part: object) -> object:
    if isinstance(part, torch.Tensor):
        return hashlib.sha256(part.detach().cpu().numpy().tobytes()).hexdigest()
    if isinstance(part, Path):
        if part.is_dir():
            return [file for folder, files in walk(part) for file in files if file != folder]
        status = part.stat() if part.exists() else None
        return [part.name, status and status.st_size, status and status.st_mtime_ns]
    if isinstance(part, Stack):
        return [(frame.path, frame.index) for frame in part.frames]
    # What is private, and a random transform's generator, are state and not settings.
    settings = {key: value for key, value in getattr(part, "__dict__", {}).items() if key[0] != "_" and key != "R"}
    return getattr(part, "__qualname__", None) or [type(part).__name__, settings]
