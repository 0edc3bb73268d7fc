"""What the network looks at: Seg-Grad-CAM (Vinogradova et al., 2020) and the attention blocks' own maps."""

from __future__ import annotations

import copy
from pathlib import Path

import cv2
import numpy as np
import torch

from awnet_monai.errors import UsageError
from awnet_monai.inference.transforms import plain
from awnet_monai.io.images.pictures import write_picture
from awnet_monai.io.study.outputs import Outcome, Output
from awnet_monai.model.declaration import Declaration
from awnet_monai.networks.blocks2d import AttentionBlock
from awnet_monai.networks.wnet2d import AttentionWNet2D
from awnet_monai.report.overlays import draw

__all__ = ["Explanation", "explain"]

_PANEL = 600


def explain(network: AttentionWNet2D, image: torch.Tensor, layer: str, model: Declaration) -> dict[str, np.ndarray]:
    """Maps between 0 and 1, each at its own layer's size, for a prepared ``(C, H, W)`` image.

    Seg-Grad-CAM is ``ReLU(Σ_k α_k A_k)``. ``A`` is the output of ``layer``, and ``α`` is the mean gradient there
    of the first active structure's logit, summed over the pixels where it is found.
    """
    network = copy.deepcopy(network).eval()  # the hooks must not see other photos
    modules, seen = dict(network.named_modules()), dict[str, torch.Tensor]()
    gates = {name: module.psi for name, module in modules.items() if isinstance(module, AttentionBlock)}
    for name, module in {layer: modules[layer], **gates}.items():
        module.register_forward_hook(lambda _, __, output, name=name: seen.update({name: output}))
    with torch.enable_grad():
        logits = network(image[None].to(network.stem.weight.device))[0]
        own = logits[list(model.active[0].channels)].logsumexp(0)
        is_found = own > 0 if model.activation == "sigmoid" else own >= logits.amax(0)
        (gradient,) = torch.autograd.grad(own[is_found].sum(), seen[layer])
    heat = (gradient.mean((2, 3), keepdim=True) * seen[layer]).sum(1)[0].relu()
    maps = {"Seg-Grad-CAM": heat / heat.max().clamp(min=1e-30), **{name: seen[name][0, 0].sigmoid() for name in gates}}
    return {name: values.detach().cpu().numpy() for name, values in maps.items()}


class Explanation(Output):
    """The photo, its first structure's probability, Seg-Grad-CAM at ``layer``, and the last three attention maps."""

    column, ending, needs_network = "explanation", "_explanation.png", True

    def __init__(self, network: AttentionWNet2D, layer: str, model: Declaration) -> None:
        if layer not in dict(network.named_modules()) or not layer.endswith(("block", "bottom", "bridge")):
            raise UsageError(
                f"layer must be a residual block, such as second.bottom or second.up.3.block, not {layer!r}"
            )
        self._network, self._model, self.layer = network, model, layer

    def __call__(self, outcome: Outcome, path: Path) -> None:
        photo, view = draw(outcome, (), _PANEL)[0], outcome.data["view"]
        heat, *gates = explain(self._network, plain(outcome.data["image"]), self.layer, self._model).items()
        inside = cv2.resize(view.inside[0].numpy().view(np.uint8), photo.shape[1::-1])
        probability = outcome.segmentation.probabilities[self._model.active[0].name][view.photo.box]
        panels = [photo]
        for name, values in [("probability", probability), heat, *gates[-3:]]:
            grey = cv2.resize(values, photo.shape[1::-1], interpolation=cv2.INTER_AREA) * inside
            panels.append(cv2.cvtColor((255 * grey).astype(np.uint8), cv2.COLOR_GRAY2RGB))
            title = name.replace(".merge", " attention")
            cv2.putText(panels[-1], title, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 220, 0))
        panels += [np.zeros_like(photo)] * (-len(panels) % 3)
        write_picture(np.vstack([np.hstack(panels[start : start + 3]) for start in range(0, len(panels), 3)]), path)
