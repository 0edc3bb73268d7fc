"""Paint TotalSegmentator's label maps as scans, so that a model meets the chest and the pelvis, and more anatomies.

The maps have no skin, fat or body wall, so those are invented. No picture of the maps' subjects is used.
"""

import json
from pathlib import Path

import nibabel
import numpy as np
import typer
from scipy import ndimage
from skimage.morphology import convex_hull_image

from awnet_monai.inference.morphology import fill_slices

ORGANS = {"liver": 1, "kidney_right": 2, "kidney_cyst_right": 2, "kidney_left": 3, "kidney_cyst_left": 3, "spleen": 4}
# A tissue's brightness in T1, by words in its name. The first that fits wins, and the rest is like muscle.
BRIGHTNESS = {
    ("lung", "trachea"): 0.03,
    ("cyst", "bladder", "spinal_cord"): 0.18,
    ("liver", "pancreas"): 0.5,
    ("kidney", "spleen", "adrenal"): 0.36,
    ("aorta", "vena", "vein", "artery", "heart", "atrial", "trunk"): 0.25,
    ("vertebrae", "rib", "hip", "femur", "sacrum", "scapula", "sternum", "humerus"): 0.45,
}
MUSCLE, FAT = 0.33, 0.88
HOLLOW = ("colon", "bowel", "stomach", "duodenum")


def paint(labels, names, step_mm, random):
    def noise(mm):
        field = ndimage.gaussian_filter(random.standard_normal(labels.shape, np.float32), mm / step_mm)
        return field / field.std()

    hulls = [convex_hull_image(plane) if plane.sum() > 9 else plane for plane in np.moveaxis(labels > 0, 2, 0)]
    hull = ndimage.gaussian_filter(np.stack(hulls, 2).astype(np.float32), (2, 2, 6)) > 0.4
    depth = ndimage.distance_transform_edt(~(hull | (labels > 0)), step_mm) + 2 * noise(25)
    image = np.where(depth < random.uniform(22, 35), FAT, 0) * (1 - 0.55 * (noise(3) > 1.5))
    image[(depth > 1) & (depth < 10)] = MUSCLE
    for number in np.unique(labels)[1:]:
        name, where = names[str(number)], labels == number
        level = next((level for words, level in BRIGHTNESS.items() if any(word in name for word in words)), MUSCLE)
        image[where] = level * random.uniform(0.85, 1.15)
    hollow = np.isin(labels, [int(n) for n, name in names.items() if any(word in name for word in HOLLOW)])
    image[hollow] *= (1 + 0.5 * noise(5)[hollow]).clip(0.1)
    image[(labels > 0) & (noise(2.5) > 2)] *= 0.6  # vessels
    image = ndimage.gaussian_filter(image * (1 + 0.05 * noise(2) + 0.08 * noise(40)), 0.6)
    return np.abs(image + random.normal(0, 0.015, image.shape)) * fill_slices(image > 0.01)


def main(maps: Path, out: Path):
    """MAPS holds the label maps and names.json. OUT gets images/ and labels/, with the four organs as 1 to 4."""
    names, random = json.loads((maps / "names.json").read_text()), np.random.default_rng(0)
    numbers = np.array([ORGANS.get(names.get(str(number)), 0) for number in range(256)], np.uint8)
    for path in sorted(maps.glob("*.nii.gz")):
        coarse = nibabel.as_closest_canonical(nibabel.load(path)).slicer[:, :, ::2]
        labels, affine = (
            np.pad(np.asarray(coarse.dataobj).astype(np.uint8), [(16, 16), (16, 16), (0, 0)]),
            coarse.affine,
        )
        image = (1000 * paint(labels, names, np.array(coarse.header.get_zooms()), random)).astype(np.int16)
        for folder, array in (("images", image), ("labels", numbers[labels])):
            (out / folder).mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(array, affine), out / folder / path.name)


if __name__ == "__main__":
    typer.run(main)
