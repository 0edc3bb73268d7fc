"""What a training will make, and what it starts from."""

from __future__ import annotations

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
    """The ``model`` to train, its peak ``learning_rate``, and the ``weights`` to start from, if any."""

    model: Declaration
    learning_rate: float
    weights: Path | None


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
    if len(listed(structures)) == 1:
        settings["activation"] = "softmax"
    if not finetune:
        return Plan(declare(task, structures, history=History(complete=True), **settings | given), rate, None)
    model = read_model(weights, task).declaration
    if structures is not None and list(listed(structures)) != model.names:
        model = model.redeclared(structures, activation=settings["activation"])
    return Plan(model.revised(**given), rate, Path(weights))


def starting_network(network: Any, weights: str | Path | None = None, seed: int = 0) -> nn.Module:
    """``network`` with weights drawn from ``seed``, or the one saved as ``weights``, in its own shape.

    If that has too few outputs, the layers that depend on their number start afresh.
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
    if saved is not None:
        own = network.state_dict()
        network.load_state_dict(own | {k: v for k, v in saved.state_dict().items() if v.shape == own[k].shape})
    return network
