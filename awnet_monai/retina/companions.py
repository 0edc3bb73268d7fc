"""The networks beside the main one: each sees the photo at its own scale, and finds further structures."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection

from awnet_monai.inference.overlap import OverlapInferer
from awnet_monai.inference.transforms import ModelTransform, confidence_of, found, judged, tidy
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.model.declaration import Declaration, PhotoPreparation
from awnet_monai.model.structures import Structure
from awnet_monai.model.weights import load_network, read_model
from awnet_monai.networks.wnet2d import AttentionWNet2D
from awnet_monai.retina.landmarks import disc_of
from awnet_monai.retina.preprocessing import PhotoView, prepare_photo, rescale
from awnet_monai.retina.voting import vote_along_vessels
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["AddCompanionsd"]

_FOVEA_DD = 1.3, 4.5  # from the disc's centre, in its diameters. It is usually 2.5


class AddCompanionsd(ModelTransform):
    """Fill in the channels of the structures that companion networks find. Only those that are needed run.

    A class ``within`` a structure arrives with that structure's probability, and keeps it where the class wins.

    Args:
        keys: probabilities at the main network's scale, a channel for each structure.
        model: declares the structures.
        companions: the networks' files.
        least_confidence: a structure that has less is doubtful.
        inferer: more arguments of :class:`OverlapInferer`.
    """

    def __init__(
        self,
        keys: KeysCollection,
        model: Declaration,
        companions: Sequence[Path],
        least_confidence: float,
        **inferer: Any,
    ) -> None:
        super().__init__(keys, model)
        needed = {structure.source for structure in model.active}
        self.companions = [_Companion(path, inferer) for path in companions if path.name in needed]
        self.least_confidence = least_confidence

    def apply(self, pred: torch.Tensor, data: dict[str, Any]) -> torch.Tensor:
        view, filled, findings = data["view"], pred.cpu().numpy().copy(), Findings()
        for companion in self.companions:
            own = {s.name: (s, filled[at]) for at, s in enumerate(self.model.active) if s.source == companion.file}
            fill = self._classes if companion.model.main.within else self._regions
            findings += fill(companion, view, own, pred.device)
        data.update(found(data, findings))
        return torch.from_numpy(filled)

    def _regions(
        self, companion: _Companion, view: PhotoView, own: dict[str, tuple[Structure, np.ndarray]], device: torch.device
    ) -> Findings:
        findings, probabilities = Findings(), companion(view, device)
        tidied = _tidied(probabilities, [own.get(s.name, (s,))[0] for s in companion.model.structures])
        for name, (structure, channel) in own.items():
            kept = tidied[name]
            channel[...] = rescale(kept * (kept > 0.01), channel.shape[::-1])
            if (mask := kept > structure.threshold).any():
                least = 0 if structure.shape == "spot" else self.least_confidence
                findings += judged(self.model, structure, confidence_of(probabilities[name], mask), least)
        return findings

    def _classes(
        self, companion: _Companion, view: PhotoView, own: dict[str, tuple[Structure, np.ndarray]], device: torch.device
    ) -> Findings:
        if not view.photo.has_colour:
            for _, channel in own.values():
                channel[...] = 0
            text = "the photo is grey, and it takes colour to tell vessels apart"
            return Findings(doubts=tuple(Doubt("no_colour", text, name) for name in own))
        findings, (structure, parent), probabilities = Findings(), next(iter(own.values())), companion(view, device)
        places = np.nonzero(mask := parent > structure.threshold)
        chances = np.stack([cv2.resize(chance, parent.shape[::-1])[places] for chance in probabilities.values()])
        wins = dict(zip(probabilities, vote_along_vessels(mask, chances), strict=True))
        for name, (structure, channel) in own.items():
            is_lost = np.zeros(mask.shape, np.uint8)
            is_lost[places] = ~wins[name]
            # The faint fringe goes with its vessel, or enlarging would leave a rim of the other class.
            channel[cv2.dilate(is_lost, np.ones((3, 3), np.uint8)).view(bool) & (is_lost.view(bool) | ~mask)] = 0
            confidence = confidence_of(chances[list(probabilities).index(name)], wins[name])
            findings += judged(self.model, structure, confidence, self.least_confidence)
        return findings


def _tidied(probabilities: dict[str, np.ndarray], structures: Sequence[Structure]) -> dict[str, np.ndarray]:
    """The fovea is sought only at its distance from the disc, since any dark patch looks like it."""
    tidied, disc = {}, None
    for structure in sorted(structures, key=lambda structure: structure.name != "disc"):
        probability = probabilities[structure.name]
        if structure.name == "fovea" and disc:
            rows, columns = np.ogrid[: probability.shape[0], : probability.shape[1]]
            reach = disc.reach(columns + 1j * rows)
            probability = probability * ((reach > _FOVEA_DD[0]) & (reach < _FOVEA_DD[1]))
        tidied[structure.name] = kept = tidy(probability, structure)
        if structure.name == "disc":
            disc = disc_of(kept > structure.threshold, np.ones(kept.shape, bool))
    return tidied


class _Companion:
    def __init__(self, path: Path, inferer: dict[str, Any]) -> None:
        self.file, self.model = path.name, read_model(path, "retina").declaration
        self._network = load_network(AttentionWNet2D, path)
        self.digest = fingerprint(self._network.state_dict())
        model = self.model
        # At so small a scale mirror images cost little, and they steady an outline.
        inferer = inferer | ({} if model.main.shape == "tree" else {"flips": True})
        self.inferer = OverlapInferer(model.window, model.stride, frozen=True, activation=model.activation, **inferer)

    @torch.no_grad()
    def __call__(self, main: PhotoView, device: torch.device) -> dict[str, np.ndarray]:
        """Each of its structures' probability, at its own scale."""
        assert isinstance(self.model.preparation, PhotoPreparation)
        image, view = prepare_photo(main.photo, main.pixels, self.model.preparation)
        pred = self.inferer(image[None].to(device), self._network.to(device))[0].cpu() * view.inside
        return {structure.name: pred[list(structure.channels)].sum(0).numpy() for structure in self.model.structures}
