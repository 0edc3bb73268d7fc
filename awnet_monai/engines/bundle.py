"""A bundle's weights: loading them, training on from them, and leaving new ones."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from awnet_monai.engines import processes
from awnet_monai.errors import InputError, UsageError
from awnet_monai.io.atomic import atomic
from awnet_monai.io.weights import keep_aside, load_weights, read_description, save_model

__all__ = ["Publisher", "load_network", "start_from"]

_CARD = """# {name}

A bundle trained with awnet-monai from `{source}`. The scores in that bundle's model card do not apply to these
weights: measure them with `configs/evaluate.yaml`. If they started from its weights, its licence and credits
still hold. For research use only.
"""


def load_network(kind: type[nn.Module], weights: str | Path) -> nn.Module:
    """Build the network that ``weights`` were saved from, which must be of this ``kind``, and load all of them.

    A config's ``network_def`` is made this way, so that no caller can end up with an untrained network.
    """
    network = kind(**read_description(weights, kind.__name__)["arguments"])
    load_weights(network, weights)
    network.register_load_state_dict_post_hook(_insist_on_all)
    return network.eval()


def _insist_on_all(network: nn.Module, keys: Any) -> None:
    """MONAI Label reloads the file with ``strict=False``, which would let another network's weights pass."""
    if strangers := [*keys.missing_keys, *keys.unexpected_keys]:
        raise InputError(f"these weights do not fit the network: {len(strangers)} differ, such as {strangers[0]}")


def start_from(network: nn.Module, weights: str | Path | None = None, seed: int = 0) -> nn.Module:
    """The network saved as ``weights``, in its own shape. With None, ``network`` with weights drawn from ``seed``."""
    if weights is not None:
        saved: Any = load_network(type(network), weights)
        for name in ("in_channels", "out_channels"):
            if (has := saved.arguments[name]) != (needs := network.arguments[name]):  # type: ignore[index]
                raise UsageError(f"{weights}: these weights have {has} {name}, and this training needs {needs}")
        return saved
    torch.manual_seed(seed)
    for module in network.modules():
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]
    return network


class Publisher:
    """Saves trained weights into ``output_dir``, as part of a bundle that runs as it is.

    Args:
        bundle_root: the bundle being trained, whose configs and licence are copied where they are missing.
        output_dir: the bundle to make or update. Weights that it has are first kept under another name.
        settings: what inference must know about the weights. They are saved in the same file.
    """

    def __init__(self, bundle_root: str | Path, output_dir: str | Path, settings: Mapping[str, Any]) -> None:
        self.bundle_root, self.output_dir, self.settings = Path(bundle_root), Path(output_dir), settings

    def __call__(self, network: nn.Module, name: str = "model.pt", **fitted: Any) -> None:
        if processes.rank() > 0:
            return
        for source in [*self.bundle_root.glob("configs/*.*"), *self.bundle_root.glob("LICENSE")]:
            if not (target := self.output_dir / source.relative_to(self.bundle_root)).exists():
                with atomic(target) as partial:
                    shutil.copyfile(source, partial)
        if not (card := self.output_dir / "docs" / "README.md").exists():
            with atomic(card) as partial:
                names = {"name": self.output_dir.resolve().name, "source": self.bundle_root.resolve().name}
                partial.write_text(_CARD.format(**names), encoding="utf-8")
        path = self.output_dir / "models" / name
        kept = keep_aside(path) if path.exists() else None
        save_model(network, path, {**self.settings, **fitted})
        if kept and kept.read_bytes() == path.read_bytes():
            kept.unlink()
        elif kept:
            print(f"The weights that were here are now {kept}", file=sys.stderr)
        print(f"Saved {path}", file=sys.stderr)
