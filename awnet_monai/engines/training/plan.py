"""What a training will make, and what it starts from."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from awnet_monai.errors import UsageError
from awnet_monai.model.declaration import Declaration, History, declare, without_auto
from awnet_monai.model.values import listed
from awnet_monai.model.weights import load_network, read_model

__all__ = ["Plan", "plan_training", "starting_network"]


@dataclass(frozen=True)
class Plan:
    """The ``model`` to train, its peak ``learning_rate``, and the ``weights`` to start from, if any.

    ``kept`` names its structures that those weights already find.
    """

    model: Declaration
    learning_rate: float
    weights: Path | None
    kept: tuple[str, ...] = ()


def plan_training(
    task: str,
    finetune: bool,
    weights: str | Path,
    given: Mapping[str, Any],
    from_scratch: Mapping[str, Any],
    when_finetuning: Mapping[str, Any],
) -> Plan:
    """Fill in the ``given`` settings that are ``auto``.

    Args:
        task: ``retina`` or ``liver``.
        finetune: start from ``weights``, and keep all that they declare.
        weights: the bundle's own.
        given: the config's settings.
        from_scratch: the recipe's values. Its ``activation`` is for several structures; one always has softmax.
        when_finetuning: those that differ then.
    """
    given = without_auto(given)
    settings = {**from_scratch, **(when_finetuning if finetune else {})}
    rate, structures = given.pop("learning_rate", settings.pop("learning_rate")), given.pop("structures", None)
    usual = settings.pop("structures", None)
    structures = structures or (None if finetune else usual)
    if len(listed(structures)) == 1:
        settings["activation"] = "softmax"
    if not finetune:
        return Plan(declare(task, structures, history=History(complete=True), **settings | given), rate, None)
    model = old = read_model(weights, task).declaration
    if structures is not None and list(listed(structures)) != model.names:
        model = _on_their_channels(old.redeclared(structures, activation=settings["activation"]), old)
    kept = tuple(name for name in model.names if name in old.names and model.activation == old.activation)
    return Plan(model.revised(**given), rate, Path(weights), kept)


def _on_their_channels(model: Declaration, old: Declaration) -> Declaration:
    """Structures that ``old`` has keep its channels, and the others take the first that are free."""
    own = {structure.name: structure.channels for structure in old.structures if structure.name in model.names}
    free = (channel for channel in itertools.count(1) if not any(channel in taken for taken in own.values()))
    placed = [s.model_copy(update={"channels": own.get(s.name) or (next(free),)}) for s in model.structures]
    return model.model_copy(update={"structures": tuple(placed)})


def starting_network(
    network: Any, weights: str | Path | None = None, seed: int = 0, background: float = 0
) -> nn.Module:
    """``network`` with weights drawn from ``seed``, or the one saved as ``weights``, in its own shape.

    If that has too few outputs, the new ones start afresh. A new network's logit for the background starts
    ``background`` higher than the others, which spares it the steps of learning that structures are small.
    """
    saved: Any = None if weights is None else load_network(type(network), weights)
    if saved is not None:
        if (has := saved.arguments["in_channels"]) != (needs := network.arguments["in_channels"]):
            raise UsageError(f"{weights}: these weights have {has} in_channels, and this training needs {needs}")
        if saved.arguments["out_channels"] >= (count := network.arguments["out_channels"]):
            return saved
        network = type(network)(**{**saved.arguments, "out_channels": count})
    torch.manual_seed(seed)
    for module in network.modules():
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()
    network.head.bias.data.view(network.arguments["out_channels"], -1)[1:] -= background
    if saved is not None:
        own = network.state_dict()
        for name, tensor in saved.state_dict().items():
            own[name][tuple(map(slice, tensor.shape))] = tensor
    return network
