"""A copy of a network that is faster, and good only for inference."""

from __future__ import annotations

import copy
from weakref import WeakKeyDictionary

from torch import nn

from awnet_monai.inference.precision import lay_out

__all__ = ["frozen_copy"]

_COPIES: WeakKeyDictionary[nn.Module, nn.Module] = WeakKeyDictionary()


def frozen_copy(network: nn.Module) -> nn.Module:
    """Fold BatchNorm into the convolutions and lay them out channels-last, once for each network."""
    if network not in _COPIES:
        frozen = copy.deepcopy(network).eval().requires_grad_(False)
        for module in list(frozen.modules()):
            if callable(fold := getattr(module, "fold", None)):
                fold()
        _COPIES[network] = lay_out(frozen)
    return _COPIES[network]
