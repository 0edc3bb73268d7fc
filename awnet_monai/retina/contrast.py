"""Turning a photo at working scale into the network's input. Both methods give 0 outside the field of view."""

from __future__ import annotations

import cv2
import numpy as np

__all__ = ["clahe_contrast", "local_contrast"]

_COARSE = 8  # the background is smooth, so it is computed on a grid this many times coarser
_FADING = 0.85  # a ring is part of the rim if it has less than this share of the light just inside it
_SHARP = 1 / 350  # of the diameter: the surround bleeds this far into even a sharp edge


def local_contrast(photo: np.ndarray, inside: np.ndarray, diameter: float, reach: float = 1 / 40) -> np.ndarray:
    """Each colour's departure from its local background, relative to that background, at unit spread in green.

    This removes exposure, colour cast and vignetting, which is most of what sets cameras apart.

    Args:
        photo: ``(height, width, 1 or 3)`` of any numeric type.
        inside: the field of view, boolean.
        diameter: its diameter in these pixels.
        reach: how far the background is averaged, as a share of that.

    Returns:
        ``(height, width, 3)`` float32.
    """
    height, width = inside.shape
    weight = _without_rim(inside, photo[..., photo.shape[2] // 2], diameter).astype(np.float32)
    weights = cv2.merge([weight] * 3)
    colour = (photo if photo.shape[2] == 3 else cv2.merge([photo[..., 0]] * 3)).astype(np.float32) * weights
    coarse = (max(1, width // _COARSE), max(1, height // _COARSE))

    def smooth(image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(
            cv2.resize(image, coarse, interpolation=cv2.INTER_AREA), (0, 0), diameter * reach / _COARSE
        )

    background = smooth(colour) / (smooth(weight)[..., None] + 1e-6)
    # The floor keeps noise down in dark sectors and in a nearly empty channel.
    floor = 0.3 * sum(cv2.mean(colour, inside.view(np.uint8))[:3]) / 3 + 1e-12
    gain = 1 / (np.abs(background) + np.float32(abs(floor)))
    detail = (colour - cv2.resize(background, (width, height))) * cv2.resize(gain, (width, height)) * weights
    spread = 1.25 * cv2.mean(np.abs(detail[..., 1]), inside.view(np.uint8))[0]
    return np.clip(detail / np.float32(max(spread, 1e-3)), -8, 8)


def _without_rim(inside: np.ndarray, green: np.ndarray, diameter: float) -> np.ndarray:
    """Where the light fades out gradually, the field's edge is a dark curve, and would be taken for a vessel."""
    depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    step = max(2, round(diameter / 200))
    near = np.flatnonzero(inside & (depth < 8 * step))
    rings = depth.ravel()[near].round().astype(int)
    light = np.bincount(rings, green.flat[near]) / np.bincount(rings).clip(min=1)
    width = int(np.argmax(np.append(light[:-step] >= _FADING * light[step:], True)[1:]))
    return depth > max(width + 1, _SHARP * diameter)


def clahe_contrast(photo: np.ndarray, inside: np.ndarray, diameter: float) -> np.ndarray:
    """The paper's preprocessing, which is LadderNet's: grey, normalised, CLAHE (clip 2, 8×8 tiles), gamma 1/1.2.

    Returns:
        ``(height, width, 1)`` float32 between 0 and 1.
    """
    colour = photo.astype(np.float32)
    grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY) if photo.shape[2] == 3 else colour[..., 0]
    normalised = ((grey - grey.min()) * (255 / max(float(np.ptp(grey)), 1e-12))).astype(np.uint8)
    equalised = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(8, 8)).apply(normalised)
    return ((equalised / np.float32(255)) ** np.float32(1 / 1.2) * inside)[..., None]
