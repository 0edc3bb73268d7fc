"""Model files: a plain ``state_dict`` that also says which network and settings it belongs to.

The description sits in the ``state_dict``'s ``_metadata``, PyTorch's place for version information. So the file
loads with ``weights_only`` and ``load_state_dict`` anywhere, and the weights cannot part from their settings.
"""

from __future__ import annotations

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from awnet_monai.errors import InputError
from awnet_monai.io.atomic import atomic

__all__ = ["keep_aside", "load_tensors", "load_weights", "read_description", "save_model", "save_tensors"]

FORMAT = 1


def save_tensors(content: object, path: Path) -> None:
    """``torch.save``, atomically."""
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def load_tensors(path: str | Path) -> Any:
    """``torch.load`` onto the CPU, running no code from the file."""
    if not Path(path).is_file():
        raise InputError(f"{path}: there are no weights here")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(f"{path}: damaged, or not a file of plain weights") from error


def keep_aside(path: Path) -> Path:
    """Copy a file that is about to be replaced to a name made from its content, and return that."""
    content = path.read_bytes()
    kept = path.with_name(f"{path.stem}.replaced-{hashlib.sha256(content).hexdigest()[:8]}{path.suffix}")
    with atomic(kept) as partial:
        partial.write_bytes(content)
    return kept


def save_model(network: Any, path: str | Path, settings: Mapping[str, Any]) -> None:
    """Save an Attention W-Net with its constructor's arguments and the ``settings`` that inference needs."""
    state = network.state_dict()
    for name, tensor in state.items():
        state[name] = tensor.cpu().contiguous()
    state._metadata[""]["awnet"] = {
        "format": FORMAT,
        "network": type(network).__name__,
        "arguments": network.arguments,
        "settings": dict(settings),
    }
    save_tensors(state, Path(path))


def read_description(path: str | Path, network: str) -> dict[str, Any]:
    """Return the ``arguments`` and ``settings`` saved with weights, which must be of the class named ``network``."""
    description = getattr(load_tensors(path), "_metadata", {}).get("", {}).get("awnet")
    if description is None:
        raise InputError(f"{path}: these weights come without their settings; save them with awnet_monai.save_model")
    if description["format"] > FORMAT:
        raise InputError(f"{path}: written by a later awnet-monai (format {description['format']}); upgrade to open it")
    if description["network"] != network:
        raise InputError(f"{path}: these weights are for {description['network']}, and this bundle runs {network}")
    return dict(description)


def load_weights(network: nn.Module, path: str | Path) -> None:
    """Load every weight of ``network``, or raise."""
    try:
        network.load_state_dict(load_tensors(path))
    except (RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"{path}: these weights do not fit the network: {reason}") from error
