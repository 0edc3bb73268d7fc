"""A generated phantom of an abdominal T1 scan: ellipsoids, noise and a bias field. It is nobody's anatomy.

python scripts/phantom.py FILE.nii.gz
"""

import sys
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

EXTENT_MM = np.array([384, 320, 240])


def phantom(seed=0, spacing=(2, 2, 8)):
    """Return the scan, its liver and their affine. The axes run right, front and up."""
    random = np.random.default_rng(seed)
    shape = np.round(EXTENT_MM / spacing).astype(int)
    x, y, z = np.meshgrid(*((np.arange(n) - (n - 1) / 2) * step for n, step in zip(shape, spacing, strict=True)),
                          indexing="ij", sparse=True)  # fmt: skip
    dx, dy, dz = random.uniform(-5, 5, 3)

    def blob(centre, radii):
        offsets = (x - dx - centre[0], y - dy - centre[1], z - dz - centre[2])
        return sum((offset / radius) ** 2 for offset, radius in zip(offsets, radii, strict=True)) < 1

    scan = np.zeros(shape, np.float32)
    cavity = blob((0, 0, 0), (140, 96, 900))
    liver = (blob((75, 0, 15), (68, 82, 78)) | blob((15, 48, 42), (75, 38, 40))) & cavity
    for tissue, brightness in [
        (blob((0, 0, 0), (168, 122, 900)), 0.95),  # fat under the skin
        (blob((0, 0, 0), (152, 108, 900)), 0.33),  # muscle
        (cavity, 0.85),
        ((blob((72, -5, 140), (66, 88, 85)) | blob((-76, -10, 135), (62, 82, 70))) & cavity, 0.04),  # lungs
        (blob((-12, 38, 110), (52, 44, 40)), 0.28),  # heart
        (blob((-62, 28, 15), (36, 34, 48)), 0.2),  # stomach
        (blob((-98, -45, 20), (30, 36, 48)), 0.36),  # spleen
        (blob((-62, -48, -55), (26, 26, 52)) | blob((62, -52, -75), (26, 26, 48)), 0.34),  # kidneys
        (blob((-30, 50, -75), (60, 24, 22)) | blob((70, 40, -95), (24, 26, 30)), 0.25),  # bowel
        (liver, 0.52),
        (blob((55, 5, 10), (30, 4, 5)) | blob((85, -20, 25), (4, 5, 30)), 0.3),  # its vessels
        (blob((0, -52, 0), (21, 19, 900)) | blob((0, -90, 0), (52, 18, 900)), 0.38),  # spine
        (blob((-14, -18, 0), (11, 11, 900)), 0.2),  # aorta
    ]:
        scan[tissue] = brightness
    scan = ndimage.gaussian_filter(scan, 1.5 / np.array(spacing)) * (1 + y / 1500 + x / 3000)
    scan = 800 * np.hypot(scan + random.normal(0, 0.012, shape), random.normal(0, 0.012, shape))
    affine = nibabel.affines.from_matvec(np.diag(spacing).astype(float), [x.min(), y.min(), z.min()])
    return scan.astype(np.float32), liver, affine


if __name__ == "__main__":
    scan, _, affine = phantom()
    Path(sys.argv[1]).parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(scan, affine), sys.argv[1])
