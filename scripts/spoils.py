"""Spoilt copies of fundus photographs, with the faults that clinics produce."""

import cv2
import numpy as np

KINDS = ("blur", "half_blur", "dark", "half_shadow", "burn", "haze", "flare", "lid", "noise")


def spoilt(photo, kind, strength, seed=0):
    """The pixels of an 8-bit ``Photo`` with one of ``KINDS`` of fault, from mild (0) to severe (1)."""
    random, image = np.random.default_rng(seed), photo.pixels.astype(np.float32)
    rows, columns = np.ogrid[: photo.shape[0], : photo.shape[1]]
    middle = [(side.start + side.stop) / 2 for side in photo.box]
    place = (columns - middle[1] + 1j * (rows - middle[0])) / (photo.diameter / 2)
    place = (place * np.exp(2j * np.pi * random.random())).astype(np.complex64)[..., None]

    def beyond(distance, softness):
        return 0.5 + 0.5 * np.tanh(distance / softness)

    def mixed(other, share):
        return image + share * (other - image)

    def blurred(thousandths):
        return cv2.GaussianBlur(image, (0, 0), thousandths * photo.diameter / 1000)

    def grain(level):
        return level * random.standard_normal(image.shape, np.float32)

    faults = {
        "blur": lambda: blurred(0.7 + 5 * strength),
        "half_blur": lambda: mixed(blurred(3 + 6 * strength), beyond(place.real - 0.6 * (1 - strength), 0.08)),
        "dark": lambda: image * 0.6 * 0.15**strength + grain(1),
        "half_shadow": lambda: mixed(0.05 * image, beyond(place.real - 0.7 * (1 - strength), 0.15)) + grain(1),
        "burn": lambda: image * (1.4 + 3 * strength),
        "haze": lambda: mixed(blurred(20) * [1, 1.2, 1.5] + 20, 0.3 + 0.55 * strength),
        "flare": lambda: mixed(np.float32([255, 240, 220]), beyond(0.3 + 0.6 * strength - abs(place - 1), 0.2)),
        "lid": lambda: mixed(np.float32([190, 140, 120]), beyond(abs(place + 1) - 1.85 + 0.7 * strength, 0.04)),
        "noise": lambda: image + grain(2 + 12 * strength),
    }
    return np.where(photo.fov[..., None], faults[kind]().clip(0, 255).round(), photo.pixels).astype(np.uint8)
