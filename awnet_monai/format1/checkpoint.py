"""Format 1's checkpoints. Their digest of a recipe is of classes that are gone, so they are judged by their content."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any

from awnet_monai.io.atomic import keep_aside

__all__ = ["continues"]


def continues(saved: Mapping[str, Any], trainer: Any) -> bool:
    """Whether ``saved`` is a point on this trainer's way. If so, a copy of it is kept.

    It must have the same network, weight decay, number of steps and learning rate, and be no older than the data.
    A finished run is repeated, unless it learnt clusters, whose numbers the user may have gone on to choose.
    """
    state, (group,) = trainer.state, saved["optimizer"]["param_groups"]
    steps, cases = saved["epoch"] * state.epoch_length, trainer.dataset.cases
    own = trainer.network.state_dict()
    files = [file for case in cases for file in ([case.path] if case.model_labelled else case.files)]
    is_same = (
        {name: tensor.shape for name, tensor in saved["weights"].items()} == {n: t.shape for n, t in own.items()}
        and (saved["epoch"] < state.max_epochs or not any(case.labels for case in cases))
        and max(int(moments["step"]) for moments in saved["optimizer"]["state"].values()) == steps
        and math.isclose(group["lr"], trainer.schedule((steps - 0.5) / state.epoch_length, state.max_epochs))
        and group["weight_decay"] == trainer.weight_decay
        and all(file.stat().st_mtime <= trainer.checkpoint.stat().st_mtime for file in files)
    )
    if is_same:
        print(
            f"The checkpoint is from version 0.1, and stays as {keep_aside(trainer.checkpoint)}. Its data, seed and "
            "augmentation cannot be compared with this run's: if they differ, train into a new folder",
            file=sys.stderr,
        )
    return is_same
