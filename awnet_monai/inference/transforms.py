"""The steps after the network that both tasks share. Each goes by the model's declaration."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from awnet_monai.errors import UsageError
from awnet_monai.inference.morphology import fill_slices, largest_pieces
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.structures import Structure
from awnet_monai.segmentation import Doubt, Findings

__all__ = [
    "Box",
    "ConfidenceOfStructuresd",
    "MergeChannelsd",
    "ModelTransform",
    "ThresholdStructuresd",
    "TidyStructuresd",
    "confidence_of",
    "found",
    "judged",
    "plain",
    "threshold_parts",
    "tidy",
]

Box = tuple[slice, ...]
Data = dict[str, Any]


def plain(array: Any) -> torch.Tensor:
    """A tensor without the metadata that MONAI's own transforms add."""
    return torch.as_tensor(array).as_subclass(torch.Tensor)


def found(data: Data, findings: Findings) -> Data:
    """``data``, with more findings."""
    return {**data, "findings": data.get("findings", Findings()) + findings}


def confidence_of(probability: np.ndarray, mask: np.ndarray) -> float:
    """The Dice that ``mask`` would have if ``probability`` were exactly right."""
    return float(2 * probability[mask].sum() / max(probability.sum() + np.count_nonzero(mask), 1))


def judged(model: Declaration, structure: Structure, confidence: float, least: float) -> Findings:
    """A structure's ``confidence``, and a doubt if that is under ``least``."""
    doubt = Doubt("low_confidence", f"the network's confidence is low ({confidence:.2f})", structure.name)
    return Findings({model.column(structure, "confidence"): confidence}, (doubt,) * (confidence < least))


def tidy(probability: np.ndarray, structure: Structure) -> np.ndarray:
    """Change a structure's probability so that it has its declared number of pieces, and no holes if it is solid."""
    mask = probability > structure.threshold
    kept = largest_pieces(mask, structure.pieces)
    kept = fill_slices(kept) if structure.solid else kept
    tidied = probability.copy()
    np.copyto(tidied, kept, where=mask != kept)
    return tidied


def threshold_parts(model: Declaration, parts: Iterable[tuple[Box, np.ndarray]], masks: np.ndarray) -> None:
    """Fill blank ``masks`` from each structure's probability in a box. Of two rivals, a pixel goes to the likelier."""
    rivals = []
    for structure, mask, (box, part) in zip(model.active, masks, parts, strict=True):
        np.greater(part, structure.threshold, out=mask.view(bool)[box])
        if model.has_rivals(structure):
            rivals.append((mask, box, part))
    for (mask, box, part), (other, its_box, its_part) in combinations(rivals, 2):
        shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, its_box, strict=True))
        if (is_both := mask[shared] & other[shared]).any():
            both = np.argwhere(is_both) + [side.start for side in shared]
            own, its = (p[tuple((both - [s.start for s in b]).T)] for p, b in ((part, box), (its_part, its_box)))
            mask[tuple(both[own < its].T)] = other[tuple(both[own >= its].T)] = 0


class ModelTransform(MapTransform):
    """A dictionary transform that applies :meth:`apply` to each of ``keys``, for the structures of ``model``."""

    def __init__(self, keys: KeysCollection, model: Declaration) -> None:
        super().__init__(keys)
        self.model = model

    def __call__(self, data: Data) -> Data:
        data = dict(data)
        for key in self.key_iterator(data):  # type: ignore[arg-type]
            data[str(key)] = self.apply(plain(data[str(key)]), data)
        return data

    def apply(self, pred: torch.Tensor, data: Data) -> Any:
        """The new value of one key. It may also set others in ``data``."""
        raise NotImplementedError


class MergeChannelsd(ModelTransform):
    """From the network's channels to one for each structure, which is 0 outside the field of view or the body."""

    def __init__(self, keys: KeysCollection, model: Declaration) -> None:
        super().__init__(keys, model)
        if unnamed := [structure.name for structure in model.active if not (structure.channels or structure.source)]:
            others = ", or ask for the other structures alone" * (len(unnamed) < len(model.active))
            raise UsageError(
                f"these weights' clusters are not named yet for {', '.join(unnamed)}; "
                f"see them with `awnet clusters`, and set clusters{others}"
            )

    def apply(self, pred: torch.Tensor, data: Data) -> torch.Tensor:
        merged = torch.stack([pred[list(structure.channels)].sum(0) for structure in self.model.active])
        return merged * data["view"].inside.to(pred.device) if "view" in data else merged


class ConfidenceOfStructuresd(ModelTransform):
    """Find the ``confidence`` of each of the main network's structures, as :func:`confidence_of` gives it.

    Args:
        keys: probabilities, a channel for each structure. They are not changed.
        model: declares the structures.
        least: a structure under this is doubtful. In a picture that is narrower than 1024 pixels more of it is edge,
            so it may have a little less.
    """

    def __init__(self, keys: KeysCollection, model: Declaration, least: float) -> None:
        super().__init__(keys, model)
        self.least = least

    def apply(self, pred: torch.Tensor, data: Data) -> torch.Tensor:
        least = 1 - (1 - self.least) * min(max(1024 / max(pred.shape[1:]), 1), 2) ** 0.25
        for structure, probability in zip(self.model.active, pred.cpu().numpy(), strict=True):
            if structure.source is None:
                mask = largest_pieces(probability > 0.5, structure.pieces)
                data.update(found(data, judged(self.model, structure, confidence_of(probability, mask), least)))
        return pred


class TidyStructuresd(ModelTransform):
    """Keep each structure's declared number of pieces, and fill the solid ones, by changing its probability."""

    def apply(self, pred: torch.Tensor, data: Data) -> torch.Tensor:
        tidied = pred.cpu().numpy().copy()
        for at, structure in enumerate(self.model.active if self.model.tidy else ()):
            if (structure.pieces or structure.solid) and structure.source is None:
                tidied[at] = tidy(tidied[at], structure)
        return torch.from_numpy(tidied)


class ThresholdStructuresd(ModelTransform):
    """From probabilities to masks on the same grid. Under softmax a pixel goes to the likeliest."""

    def apply(self, pred: torch.Tensor, data: Data) -> torch.Tensor:
        masks, whole = np.zeros(pred.shape, np.uint8), tuple(slice(0, length) for length in pred.shape[1:])
        threshold_parts(self.model, ((whole, channel) for channel in pred.float().cpu().numpy()), masks)
        return torch.from_numpy(masks).to(pred.device)
