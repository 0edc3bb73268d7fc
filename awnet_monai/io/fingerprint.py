"""Short digests that tell whether files, weights or settings have changed."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from types import CodeType, FunctionType

import numpy as np
import torch

from awnet_monai.io.cases.case import Case
from awnet_monai.io.dicom.stacks import Stack
from awnet_monai.io.files import checksum, walk
from awnet_monai.io.images.volume_files import VolumeFile

__all__ = ["case_digests", "content_digest", "fingerprint"]


def fingerprint(*parts: object) -> str:
    """Digest plain values, objects by their attributes, arrays by content, and files by name, size and time."""
    return hashlib.sha256(json.dumps(parts, default=_describe).encode()).hexdigest()[:24]


def content_digest(source: object) -> str:
    """Digest the bytes of a file, a folder or a volume's source, whatever their names and times."""
    if isinstance(source, Stack):
        sums = {path: checksum(path) for path in {frame.path for frame in source.frames}}
        return fingerprint([(sums[frame.path], frame.index) for frame in source.frames])
    if isinstance(source, VolumeFile):
        return fingerprint([checksum(path) for path in source.files()], source.index)
    return fingerprint([checksum(path) for path in _files(source)]) if isinstance(source, Path) else ""


def case_digests(case: Case) -> list[str]:
    """Digest the content of each file that a training reads of a case."""
    return [content_digest(source) for source in (case.image, case.fov, *case.labels.values())]


def _files(path: Path) -> list[Path]:
    return [file for folder, files in walk(path) for file in files if file != folder] if path.is_dir() else [path]


def _describe(part: object) -> object:
    if isinstance(part, torch.Tensor | np.ndarray):
        array = part.detach().cpu().numpy() if isinstance(part, torch.Tensor) else part
        return hashlib.sha256(array.tobytes()).hexdigest()
    if isinstance(part, Path):
        if part.is_dir():
            return _files(part)
        status = part.stat() if part.exists() else None
        return [part.name, status and status.st_size, status and status.st_mtime_ns]
    if isinstance(part, Stack):
        return [(frame.path, frame.index) for frame in part.frames]
    if isinstance(part, VolumeFile):
        return [part.files(), part.index]
    if isinstance(part, FunctionType):  # a config's own function has no name to go by
        return [part.__qualname__, part.__code__]
    if isinstance(part, CodeType):
        return [part.co_code.hex(), part.co_names, part.co_consts]
    # What is private, and a random transform's generator, are state and not settings.
    settings = {key: value for key, value in getattr(part, "__dict__", {}).items() if key[0] != "_" and key != "R"}
    return getattr(part, "__qualname__", None) or [type(part).__name__, settings]
