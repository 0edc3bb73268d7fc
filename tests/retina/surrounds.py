"""Ways in which a photo's surround differs between cameras and exports. Each maps a photo and its field to new ones."""

import cv2
import numpy as np


def captioned(photo):
    scale, photo = len(photo) / 900, photo.copy()
    for x in (4, photo.shape[1] - int(250 * scale)):
        for y in (int(32 * scale), len(photo) - 6):
            cv2.putText(photo, "DOE^J 2020 OD", (x, y), 0, scale, (255, 255, 255), 1 + int(scale))
    return photo


def filled(colour, noise=0):
    def change(photo, field):
        surround = np.random.default_rng(0).normal(colour, noise, photo.shape).clip(0, 255)
        return np.where(field[..., None], photo, surround.astype(np.uint8)), field

    return change


def moved(degrees=0, canvas=0, margin=0.15, stretch=1):
    def change(photo, field):
        height, width = field.shape
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
        matrix[:, 2] += margin * width, margin * height
        matrix[0] *= stretch
        size = round(width * (1 + 2 * margin) * stretch), round(height * (1 + 2 * margin))
        field = cv2.warpAffine(field.astype(np.float32), matrix, size) > 0.5
        return cv2.warpAffine(photo, matrix, size, borderValue=[canvas] * 3), field

    return change


def flat(photo, field):
    rows = np.flatnonzero(field.any(1))
    field = field & (np.abs(np.arange(len(field)) - rows.mean()) < 0.42 * len(rows))[:, None]
    return photo * field[..., None], field


SURROUNDS = {
    "as it is": lambda photo, field: (photo, field),
    "captioned": lambda photo, field: (captioned(photo), field),
    "dim": filled(38),
    "navy": filled([70, 70, 120]),
    "brown": filled([45, 20, 8]),
    "white": filled(255),
    "noisy": filled(30, 22),
    "turned": moved(17, margin=0),
    "turned on white": moved(-31, 255),
    "on grey": moved(0, 128),
    "stretched": moved(margin=0, stretch=0.7),
    "flat": flat,
    "flat and turned": lambda photo, field: moved(8, 255)(*flat(photo, field)),
    "pair": lambda photo, field: (np.hstack([photo, photo]), np.hstack([field, field])),
}
