"""A bundle's metadata, model card and licence, from its model's declaration."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping
from typing import Any

from awnet_monai import __version__
from awnet_monai.bundle.location import COMPANIONS
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.tasks import TASKS
from awnet_monai.model.weights import FORMAT

__all__ = ["OWN_LICENCE", "card_of", "metadata_of"]

OWN_LICENCE = """\
The configs are under the Apache License, Version 2.0: https://www.apache.org/licenses/LICENSE-2.0

The weights in models/ were trained from scratch, and owe nothing to those that awnet-monai ships. Their terms are for
whoever trained them to set, within the licences of the images and labels that they were trained on.
"""
_CARD = """\
# {task}

{description} It needs the `awnet-monai` package. For research use only.

| Structure | Label value | Threshold | DICOM code |
|---|---|---|---|
{structures}

## Training

{history}

It has not been scored: do that with `awnet evaluate {word} DATA --bundle FOLDER -o OUT`, on images that it has not
seen. `LICENSE` covers the weights.
"""
_GREY = {"format": "magnitude", "value_range": [0, 1], "channel_def": {"0": "image"}}
_COLOUR = {"format": "local contrast", "value_range": [-8, 8], "channel_def": {"0": "red", "1": "green", "2": "blue"}}


def metadata_of(model: Declaration, arguments: Mapping[str, Any], base: Mapping[str, Any]) -> str:
    """The text of metadata.json: ``base``, with all that depends on the model and its network's ``arguments``."""
    metadata, count = copy.deepcopy(dict(base)), arguments["out_channels"]
    numbered = ", ".join(f"{model.number(name)} {name}" for name in model.names)
    parts = "; ".join(f"{s.name} is {' + '.join(map(str, s.channels)) or 'unnamed'}" for s in model.own)
    metadata |= {
        "awnet_format": FORMAT,
        "required_packages_version": {**base.get("required_packages_version", {}), "awnet-monai": __version__},
        "task": _task(model),
        "description": _description(model),
        "data_source": " ".join(_history(model)),
        "label_classes": f"0 background, {numbered}.",
        "pred_classes": f"{count} channels of logits, for a {model.activation}: {parts}.",
    }
    metadata.pop(COMPANIONS, None)
    if sources := list(dict.fromkeys(s.source for s in model.structures if s.source)):
        metadata[COMPANIONS] = sources
    formats = metadata["network_data_format"]
    formats["inputs"]["image"] |= {
        "num_channels": arguments["in_channels"],
        **(_COLOUR if arguments["in_channels"] == 3 else _GREY),
    }
    labels = {str(number): name for number, name in enumerate(["background", *model.names])}
    formats["outputs"]["pred"] |= {"num_channels": count, "channel_def": labels}
    return json.dumps(metadata, indent=2, ensure_ascii=True) + "\n"


def card_of(model: Declaration) -> str:
    """The text of a trained bundle's model card."""
    rows = (f"| {s.name} | {model.number(s.name)} | {s.threshold:g} | {s.code.meaning} |" for s in model.structures)
    history = "\n".join(f"{number}. {step}" for number, step in enumerate(_history(model), 1))
    texts = {"task": _task(model), "description": _description(model), "word": model.task}
    return _CARD.format(**texts, structures="\n".join(rows), history=history)


def _task(model: Declaration) -> str:
    return f"Segmentation of the {model.title} in {TASKS[model.task].images}"


def _description(model: Declaration) -> str:
    task = TASKS[model.task]
    return f"A {task.axes}D attention network that segments the {model.title} in {task.images}."


def _history(model: Declaration) -> list[str]:
    return ["Trained on data that was not recorded."] * (not model.history.complete) + list(model.history.steps)
