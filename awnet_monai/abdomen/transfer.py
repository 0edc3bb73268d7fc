"""Carrying an organ's mask to another scan from the same sitting, across a change of contrast and of breath."""

from __future__ import annotations

import itertools

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage, optimize

from awnet_monai.io.images.volume import Volume

__all__ = ["carry_mask"]

_MARGIN_MM = 12  # the organ is matched along with this much around it
_SHIFTS_MM = ([0], range(-20, 21, 10), range(-40, 41, 8))  # where breathing may take it: right, front, up
_POINTS, _BINS = 15_000, 20


def carry_mask(mask: np.ndarray, source: Volume, volume: Volume) -> np.ndarray:
    """Return ``mask``, which is on the grid of ``source``, as a probability on that of ``volume``."""
    same_grid = mask.shape == volume.array.shape and np.allclose(source.affine, volume.affine, atol=0.01)
    motion = np.eye(4) if same_grid else _register(mask, source, volume)
    to_source = np.linalg.inv(motion @ source.affine) @ volume.affine
    return np.asarray(
        ndimage.affine_transform(mask.astype(np.float32), to_source, output_shape=volume.array.shape, order=1)
    )


def _register(mask: np.ndarray, source: Volume, target: Volume) -> np.ndarray:
    """The affine motion, in millimetres, that gives the most mutual information in and around the organ."""
    near = ndimage.distance_transform_edt(~mask, voxel_sizes(source.affine)) <= _MARGIN_MM
    random = np.random.default_rng(0)
    # Off the voxels' centres, or interpolation would favour shifts of whole slices.
    indices = random.choice(np.argwhere(near), _POINTS) + random.uniform(-0.5, 0.5, (_POINTS, 3))
    points = apply_affine(source.affine, indices)
    centre, to_target = points.mean(0), np.linalg.inv(target.affine)
    fixed, moving = (_smoothed(volume) for volume in (source, target))

    def motion(parameters: np.ndarray) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3] += np.resize(np.pad(parameters[3:], (0, 12 - len(parameters))), (3, 3)) / 100
        matrix[:3, 3] = parameters[:3] + centre - matrix[:3, :3] @ centre
        return matrix

    def sample(parameters: np.ndarray) -> np.ndarray:
        return _sample(moving, apply_affine(to_target @ motion(parameters), points))

    levels = np.linspace(0, 1, _BINS + 1)[1:-1]
    values = _sample(fixed, indices)
    rows, edges = np.searchsorted(np.quantile(values, levels), values), np.quantile(sample(np.zeros(3)), levels)

    def cost(parameters: np.ndarray) -> float:
        joint = np.bincount(rows * _BINS + np.searchsorted(edges, sample(parameters)), minlength=_BINS**2) / _POINTS
        information = _entropy(joint.reshape(_BINS, _BINS).sum(0)) - _entropy(joint)
        return float(2e-4 * np.square(parameters[3:]).sum() - information)

    shift = min((np.array(shift, float) for shift in itertools.product(*_SHIFTS_MM)), key=cost)
    options = {"xtol": 0.3, "ftol": 1e-4, "maxiter": 3, "direc": 3 * np.eye(12)}
    return motion(optimize.minimize(cost, np.pad(shift, (0, 9)), method="Powell", options=options).x)


def _smoothed(volume: Volume) -> np.ndarray:
    return np.asarray(ndimage.gaussian_filter(volume.array, 1.5 / voxel_sizes(volume.affine)))


def _sample(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.asarray(ndimage.map_coordinates(array, indices.T, order=1, mode="nearest"))


def _entropy(shares: np.ndarray) -> float:
    return float(-(shares * np.log(shares.clip(min=1e-12))).sum())
