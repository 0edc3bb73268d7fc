"""Model files: a plain ``state_dict`` that also holds its network's shape and its declaration.

Those sit in the ``state_dict``'s ``_metadata``, PyTorch's place for version information. So the file loads with
``weights_only`` and ``load_state_dict`` anywhere, and the weights cannot part from what they mean.
"""

from __future__ import annotations

import copy
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from awnet_monai.errors import InputError, UsageError
from awnet_monai.format1.weights import declaration_of
from awnet_monai.io.atomic import atomic
from awnet_monai.io.files import checksum
from awnet_monai.model.declaration import AUTO, Declaration, declare
from awnet_monai.model.tasks import TASKS
from awnet_monai.model.values import checked, listed

__all__ = [
    "FORMAT",
    "SavedModel",
    "load_network",
    "load_tensors",
    "read_declaration",
    "read_model",
    "save_model",
    "save_tensors",
    "with_companions",
]

FORMAT = 2


@dataclass(frozen=True)
class SavedModel:
    """A model file's content. ``arguments`` are those of its network's constructor."""

    state: Any
    arguments: dict[str, Any]
    declaration: Declaration

    def save(self, path: Path) -> None:
        self.state._metadata = copy.deepcopy(self.state._metadata)  # other readers of its file share that
        self.state._metadata[""]["awnet"] = {
            "format": FORMAT,
            "network": TASKS[self.declaration.task].network,
            "arguments": self.arguments,
            "declaration": json.loads(self.declaration.model_dump_json(exclude={"only"})),
        }
        save_tensors(self.state, path)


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


def save_model(network: Any, path: str | Path, settings: Declaration | Mapping[str, Any]) -> None:
    """Save an Attention W-Net with its shape and its declaration, or with the arguments of :func:`declare`."""
    state = network.state_dict()
    for name, tensor in state.items():
        state[name] = tensor.cpu().contiguous()
    declaration = settings if isinstance(settings, Declaration) else declare(_task_of(type(network)), **settings)
    SavedModel(state, network.arguments, declaration).save(Path(path))


def read_model(path: str | Path, task: str) -> SavedModel:
    """Read weights for ``task``, in today's format or an earlier one."""
    state = copy.copy(_shared_tensors(Path(path), checksum(Path(path))))
    saved = getattr(state, "_metadata", {}).get("", {}).get("awnet")
    if saved is None:
        raise InputError(f"{path}: these weights come without their settings; save them with awnet_monai.save_model")
    if saved["format"] > FORMAT:
        raise InputError(f"{path}: written by a later awnet-monai (format {saved['format']}); upgrade to open it")
    if saved["network"] != (network := TASKS[task].network):
        raise InputError(f"{path}: these weights are for {saved['network']}, and this bundle runs {network}")
    if saved["format"] == 1:
        return SavedModel(state, saved["arguments"], declaration_of(task, saved["settings"]))
    return SavedModel(state, saved["arguments"], checked(Declaration, saved["declaration"], str(path)))


@lru_cache(maxsize=4)
def _shared_tensors(path: Path, checksum: str) -> Any:
    """A config reads each file for its declaration and again for its network."""
    return load_tensors(path)


def read_declaration(
    weights: str | Path,
    task: str,
    structures: Any = AUTO,
    foreign: bool = False,
    companions: Sequence[str | Path] = (),
    **settings: Any,
) -> Declaration:
    """The declaration saved with ``weights``, as a config's ``settings`` revise it.

    Args:
        weights: the model file.
        task: what it must be for.
        structures: the names of those to compute.
        foreign: the masks come from elsewhere, so ``structures`` may declare others, or another main one.
        companions: the files of further networks. One is left out if ``weights`` have no use for it.
        settings: as for :meth:`Declaration.revised`.
    """
    saved = read_model(weights, task)
    model = with_companions(saved.declaration, companions)
    names = None if structures in (AUTO, None) else listed(structures)
    if foreign and names and (model.main.name not in names or any(name not in model.names for name in names)):
        return model.redeclared(names).revised(**settings)
    model = model.revised(**settings)
    if model.out_channels > (count := saved.arguments["out_channels"]):
        raise UsageError(f"clusters must be numbers from 1 to {count}, not {model.out_channels}")
    return model if names is None else model.narrowed(names)


def with_companions(model: Declaration, companions: Sequence[str | Path]) -> Declaration:
    """``model``, with the structures of each of these files that it accepts."""
    for path in map(Path, companions):
        if model.accepts(own := read_model(path, model.task).declaration):
            model = model.joined(own, path.name)
    return model


def load_network(kind: type[nn.Module], weights: str | Path) -> nn.Module:
    """Build the network that ``weights`` were saved from, which must be of this ``kind``, and load all of them.

    A config's ``network_def`` is made this way, so that no caller can end up with an untrained network.
    """
    saved = read_model(weights, _task_of(kind))
    network = kind(**saved.arguments)
    try:
        network.load_state_dict(saved.state)
    except (RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"{weights}: these weights do not fit the network: {reason}") from error
    network.register_load_state_dict_post_hook(_insist_on_all)
    return network.eval()


def _insist_on_all(network: nn.Module, keys: Any) -> None:
    """MONAI Label reloads the file with ``strict=False``, which would let another network's weights pass."""
    if strangers := [*keys.missing_keys, *keys.unexpected_keys]:
        raise InputError(f"these weights do not fit the network: {len(strangers)} differ, such as {strangers[0]}")


def _task_of(kind: type[nn.Module]) -> str:
    return next(word for word, task in TASKS.items() if task.network == kind.__name__)
