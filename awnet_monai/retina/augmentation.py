"""Training patches that look as if they came from other cameras and other eyes.

They work on the output of ``local_contrast``: background 0, unit spread, vessels negative. Those that change
appearance leave the paper's one grey channel as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, RandomizableTransform

from awnet_monai.engines.training.augmentation import RandEachd
from awnet_monai.inference.transforms import plain

__all__ = ["RandAppearanced", "RandFieldd", "RandLesionsd", "RandPatchd", "RandVesselsd"]

Sample = dict[str, Any]


class RandPatchd(MapTransform, RandomizableTransform):
    """Cut a square at a random place in the field of view, angle, handedness and zoom.

    It reads only the pixels that it needs, where MONAI's affine transforms would convert the whole photo first.

    Args:
        size: the square's side.
        zoom: the range of magnification. Half of the patches stay within 15% of the working scale.
        keys: the image, and then its labels.
    """

    def __init__(self, size: int, zoom: Sequence[float], keys: KeysCollection = ("image", "label")) -> None:
        MapTransform.__init__(self, keys)
        RandomizableTransform.__init__(self)
        self.size, self.zoom = size, zoom

    def __call__(self, data: Sample) -> Sample:
        first, *others = map(str, self.keys)
        image = _pixels(data[first])
        for _ in range(10):
            centre = self.R.uniform((0, 0), image.shape[1::-1])
            if image[int(centre[1]), int(centre[0])].any():
                break
        zoom = np.exp(self.R.uniform(*np.log(self.zoom if self.R.rand() < 0.5 else (0.87, 1.15))))
        # Shrinking is left to an area resize, which does not alias.
        side = max(self.size, round(self.size / zoom))
        angle, stretch = self.R.uniform(0, 2 * np.pi), np.exp(self.R.uniform(-0.08, 0.08))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * [self.R.choice((-1, 1)) * stretch, 1 / stretch] * self.size / zoom / side
        matrix = np.column_stack([linear, centre - linear @ [side / 2, side / 2]])

        def cut(array: np.ndarray, interpolation: int) -> torch.Tensor:
            patch = cv2.warpAffine(array, matrix, (side, side), flags=interpolation | cv2.WARP_INVERSE_MAP)
            return _tensor(cv2.resize(patch, (self.size, self.size), interpolation=cv2.INTER_AREA))

        labels = {key: torch.cat([cut(own, cv2.INTER_LINEAR) for own in plain(data[key]).numpy()]) for key in others}
        return {**data, first: cut(image, cv2.INTER_CUBIC), **labels}


class RandFieldd(MapTransform, RandomizableTransform):
    """With probability ``prob``, blank all of ``keys`` beyond a circle, so that anything may lie at a field's edge."""

    def __init__(self, keys: KeysCollection, prob: float) -> None:
        MapTransform.__init__(self, keys)
        RandomizableTransform.__init__(self, prob)

    def __call__(self, data: Sample) -> Sample:
        if self.R.rand() >= self.prob:
            return data
        size = data[str(self.keys[0])].shape[-1]
        x, y = (size * self.R.uniform(0.3, 0.7, 2)).astype(int).tolist()
        field = cv2.circle(np.zeros((size, size), np.float32), (x, y), int(size * self.R.uniform(0.5, 0.7)), 1, -1)
        return data | {str(key): plain(data[str(key)]) * torch.from_numpy(field) for key in self.keys}


class RandLesionsd(RandEachd):
    """Paint blots that are not vessels: dark like haemorrhages, or bright like exudates and drusen."""

    def change(self, tensor: torch.Tensor, data: Sample) -> torch.Tensor:
        if len(tensor) != 3:
            return tensor
        image = _pixels(tensor)
        size = image.shape[0]
        blots = np.zeros((size, size), np.float32)
        bright, scale = self.R.rand() < 0.55, np.exp(self.R.uniform(np.log(2), np.log(14)))
        centre = self.R.uniform(0, size, 2)
        for _ in range(self.R.randint(1, 2 + int(50 / scale))):
            x, y = centre + self.R.normal(0, size / 5, 2)
            axes = scale * self.R.uniform(1, 2.5) * self.R.uniform(0.7, 1.3, 2)
            cv2.ellipse(blots, ((x, y), tuple(axes), self.R.uniform(0, 180)), self.R.uniform(0.5, 1), -1)
        ragged = 1 + 0.3 * _smooth_noise(self.R, size, 20)
        blots = cv2.GaussianBlur(blots * ragged, (0, 0), self.R.uniform(0.6, 1 + scale / 5))
        colour = self.R.uniform((0.2, 1, 0.1), (0.8, 1, 0.9)) * self.R.uniform(1.5, 6 if bright else 4.5)
        paint = blots[..., None] * colour.astype(np.float32) * image.any(2, keepdims=True)
        return _tensor(image + paint if bright else image - paint)


class RandVesselsd(RandEachd):
    """Vary the vessels, which ``label`` has first: their contrast, and the light streak along wide ones."""

    def change(self, tensor: torch.Tensor, data: Sample) -> torch.Tensor:
        vessels = plain(data["label"])[0].nan_to_num(0).numpy()
        if len(tensor) != 3 or not (is_vessel := vessels > 0.5).any():
            return tensor
        image, size = _pixels(tensor), len(vessels)
        depth = image[is_vessel].mean(0) - image[vessels < 0.1].sum(0) / max(np.count_nonzero(vessels < 0.1), 1)
        paint = cv2.GaussianBlur(vessels, (0, 0), 1) * (
            self.R.uniform(-0.3, 0.4) + 0.15 * _smooth_noise(self.R, size, 4)
        )
        if self.R.rand() < 0.6:
            inward = cv2.distanceTransform(is_vessel.view(np.uint8), cv2.DIST_L2, 3)
            radius = cv2.dilate(inward, np.ones((7, 7), np.uint8))
            streak = (inward > self.R.uniform(0.6, 0.85) * radius) & (radius > self.R.uniform(1.8, 3.5))
            strength = self.R.uniform(0.4, 1.8) * (1 + 0.5 * _smooth_noise(self.R, size, 5)).clip(min=0)
            paint += cv2.GaussianBlur(streak.astype(np.float32), (0, 0), self.R.uniform(0.6, 1.2)) * strength
        return _tensor(image - paint[..., None] * depth * image.any(2, keepdims=True))


class RandAppearanced(RandEachd):
    """Vary colour balance (grey included), contrast, shading, focus, noise and JPEG quality.

    A network that has seen only clean photos misses most vessels in others, where lesions or noise set the scale of
    contrast. So the vessels are often made several times fainter, before the noise is added.
    ``most_blur`` is a Gaussian's, in pixels.
    """

    def __init__(self, prob: float = 1.0, keys: KeysCollection = "image", most_blur: float = 4) -> None:
        super().__init__(prob, keys)
        self.most_blur = most_blur

    def change(self, tensor: torch.Tensor, data: Sample) -> torch.Tensor:
        if len(tensor) != 3:
            return tensor
        image = _pixels(tensor)
        size, inside = image.shape[0], image.any(2, keepdims=True)
        if self.R.rand() < 0.4:
            image = self._defocused(image)
        elif self.R.rand() < 0.2:
            image = image + self.R.uniform(0.3, 1.2) * (image - cv2.GaussianBlur(image, (0, 0), 1.5))
        if self.R.rand() < 0.12:
            weights = self.R.dirichlet((0.7, 3, 0.3))
            mixing = np.tile(weights / (weights @ [0.5, 1, 0.6]), (3, 1))
        else:
            mixing = np.diag(np.exp(self.R.normal(0, (0.55, 0.05, 0.55))))
            mixing[::2, 1] = self.R.normal(0.1, 0.28, 2)
        gain = np.exp(
            self.R.normal(0, 0.22)
            - self.R.uniform(0, 1.2) * (self.R.rand() < 0.5)
            + 0.25 * _smooth_noise(self.R, size, 3)
        )
        shading = self.R.uniform(0, 0.6) * _smooth_noise(self.R, size, self.R.randint(3, 10))
        image = cv2.transform(image, mixing) * gain[..., None] + shading[..., None] * self.R.normal(1, 0.4, 3).astype(
            np.float32
        )
        if self.R.rand() < 0.5:
            noise = self.R.standard_normal((size, size, 3)).astype(np.float32)
            noise = np.asarray(cv2.GaussianBlur(noise + noise[..., :1], (0, 0), self.R.uniform(0.3, 1.1)), np.float32)
            image = image + noise * (self.R.uniform(0.05, 0.5) / noise.std() * self.R.lognormal(0, 0.3, 3)).astype(
                np.float32
            )
        if self.R.rand() < 0.15:
            levels = self.R.uniform(4, 10)
            quality = [cv2.IMWRITE_JPEG_QUALITY, self.R.randint(50, 95)]
            _, encoded = cv2.imencode(
                ".jpg", np.clip(image[..., ::-1] * levels + 128.5, 0, 255).astype(np.uint8), quality
            )
            image = (np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.float32) - 128) / levels
        return _tensor(np.clip(image, -8, 8) * inside)

    def _defocused(self, image: np.ndarray) -> np.ndarray:
        """A blurred photo has less spread, which ``local_contrast`` makes up, so its vessels are wide but not faint."""
        blurred = cv2.GaussianBlur(image, (0, 0), np.exp(self.R.uniform(np.log(0.5), np.log(self.most_blur))))
        lost = (np.abs(image[..., 1]).mean() + 1e-6) / (np.abs(blurred[..., 1]).mean() + 1e-6)
        return blurred * np.float32(lost * self.R.uniform(1, 1.4))


def _smooth_noise(random: np.random.RandomState, size: int, cells: int) -> np.ndarray:
    coarse = random.standard_normal((cells, cells)).astype(np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _pixels(tensor: torch.Tensor) -> np.ndarray:
    return plain(tensor).permute(1, 2, 0).numpy()


def _tensor(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.atleast_3d(pixels)).permute(2, 0, 1).float()
