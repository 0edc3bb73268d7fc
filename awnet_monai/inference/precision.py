"""Where a network runs, and in which number format and memory layout."""

from __future__ import annotations

import os

import torch

from awnet_monai.errors import UsageError

__all__ = ["autocast", "channels_last", "choose_device", "lay_out"]

PRECISIONS = ("auto", "float32", "bfloat16")


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve ``auto`` to a GPU if there is one. Under ``torchrun`` each process takes its own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise UsageError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}") from error
    if device.type != "cuda":
        return device
    is_one_of_several = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1  # MONAI Label tells them all cuda:0
    index = int(os.environ.get("LOCAL_RANK", 0)) if device.index is None or is_one_of_several else device.index
    if index >= torch.cuda.device_count():
        raise UsageError(f"device {name} was asked for, but PyTorch finds {torch.cuda.device_count()} CUDA devices")
    return torch.device("cuda", index)


def autocast(device: torch.device, precision: str = "auto") -> torch.autocast:
    """Mixed precision in bfloat16. ``auto`` uses it only where the hardware has instructions for it."""
    if precision not in PRECISIONS:
        raise UsageError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    enabled = precision == "bfloat16" or (precision == "auto" and _has_bfloat16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def channels_last(images: torch.Tensor) -> torch.Tensor:
    """Lay out a 2D or 3D batch as convolutions like it best."""
    return images.contiguous(memory_format=torch.channels_last if images.ndim == 4 else torch.channels_last_3d)


def lay_out(network: torch.nn.Module) -> torch.nn.Module:
    """Do the same to a network's kernels, in place."""
    for parameter in network.parameters():
        if parameter.ndim > 3:
            parameter.data = channels_last(parameter.data)
    return network


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
