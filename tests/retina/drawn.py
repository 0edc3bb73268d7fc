"""Photos of vessels with known sizes. Places are ``x + iy`` about the middle, in units of the field's diameter."""

import cv2
import numpy as np
from scipy.spatial import KDTree

ALONG = np.linspace(0, 1, 2000)


def cover(curves, size):
    """The share of each pixel that ``(points, width)`` curves fill."""
    filled = np.zeros((size, size), np.float32)
    for curve, width in curves:
        points, radius = (curve + 0.5 + 0.5j) * size, width * size / 2
        near = np.zeros((size, size), np.uint8)
        cv2.polylines(near, [points[::10, None].view(float).astype(np.int32)], False, 1, int(2 * radius) + 8)
        places = np.argwhere(near)
        distance = KDTree(np.column_stack([points.imag, points.real])).query(places + 0.5)[0]
        filled[near > 0] = np.maximum(filled[near > 0], (radius + 0.5 - distance).clip(0, 1))
    return filled


def circle(size, centre, diameter):
    rows, columns = np.ogrid[:size, :size]
    return abs((columns + 0.5 + 1j * (rows + 0.5)) / size - 0.5 - 0.5j - centre) <= diameter / 2


def photo_of(filled):
    light = (1 - 0.35 * filled) * circle(len(filled), 0, 0.98)
    return (light[..., None] * [200, 110, 50]).round().astype(np.uint8)


def spokes(widths, degrees, centre=0):
    """Straight vessels out of a disc, at even angles."""
    turns = np.exp(1j * (np.radians(degrees) + 2 * np.pi * np.arange(len(widths)) / len(widths)))
    return [(centre + (0.04 + 0.3 * ALONG) * turn, width) for turn, width in zip(turns, widths, strict=True)]
