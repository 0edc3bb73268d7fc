"""Our measures beside PVBM's, on HRF's artery and vein labels with its published discs, at a third of their size.

PVBM is no dependency. Install it with `pip install --no-deps PVBM==3.0.1.8`.
"""

import contextlib
import sys
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import typer
from PVBM.CentralRetinalAnalysis import CREVBMs
from PVBM.FractalAnalysis import MultifractalVBMs
from PVBM.GeometryAnalysis import GeometricalVBMs
from skimage.morphology import skeletonize

from awnet_monai import Measurer
from awnet_monai.io.images.photos import read_photo
from scripts.studies.landmarks import HRF_TEST, hrf_photos, rows_of
from scripts.studies.runs import heading, row


def theirs(mask, x, y, radius, reach, is_artery):
    """PVBM's own examples measure the shape outside zone A, and the equivalents in zone B."""
    skeleton, outside, zone = skeletonize(mask), reach >= 1, (reach >= 1) & (reach < 1.5)
    shape = GeometricalVBMs().compute_geomVBMs(1.0 * (mask & outside), 1.0 * (skeleton & outside), x, y, radius)[0]
    trunks = CREVBMs().compute_central_retinal_equivalents(
        1.0 * (mask & zone), 1.0 * (skeleton & zone), x, y, radius, is_artery
    )
    fractal = MultifractalVBMs(n_rotations=25, min_proba=0.0001, maxproba=0.9999)
    return {
        "area": shape[0],
        "total_length_px": shape[3],
        "segment_tortuosity": shape[1],
        "branch_points": shape[7],
        "branching_angle": shape[4],
        "fractal_dimension": fractal.compute_multifractals(1.0 * (mask & outside))[0],
        "equivalent": trunks[0]["craek" if is_artery else "crvek"],
    }


def main(hrf: Path, hrf_av: Path):
    sys.setrecursionlimit(100_000)
    measure, pairs, seconds = (
        Measurer("retina", structures=["artery", "vein", "disc", "vessels"]),
        defaultdict(list),
        np.zeros(2),
    )
    for disc in (disc for disc in rows_of(hrf_av / "discs.csv") if disc["image"][:2] in HRF_TEST):
        paths = hrf_photos(hrf, hrf_av)[disc["image"]], hrf_av / "labels" / f"{disc['image']}_AVmanual.png"
        photo, label = (
            cv2.resize(read_photo(p), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA) for p in paths
        )
        x, y, diameter = (round(float(disc[key]) / 3) for key in ("disc_x", "disc_y", "disc_diameter"))
        reach = np.hypot(*(np.indices(photo.shape[:2]) - np.reshape([y, x], (2, 1, 1)))) / diameter
        masks = {name: label[..., channels].sum(2) > 127 for name, channels in (("artery", [0, 1]), ("vein", [1, 2]))}
        start = time.process_time()
        ours = measure(
            photo, {"disc": reach <= 0.5} | {n: mask & (reach >= 0.95) for n, mask in masks.items()}
        ).measures
        seconds[0] += time.process_time() - start
        field = np.count_nonzero(measure.analysis.loader({"image": photo})["subject"].fov)
        for name, column in (("artery", "crae_px"), ("vein", "crve_px")):
            start = time.process_time()
            with contextlib.redirect_stdout(sys.stderr):
                other = theirs(masks[name], x, y, diameter // 2, reach, name == "artery")
            seconds[1] += time.process_time() - start
            own = {"area": ours[f"{name}_density"] * field, "equivalent": ours[column]}
            for key, value in other.items():
                pairs[key].append((own.get(key) or ours[f"{name}_{key}"], value))
    heading("Measure", "Ours", "PVBM", "Pearson r")
    for name, own in pairs.items():
        row(name, *(f"{mean:.4g}" for mean in np.mean(own, 0)), np.corrcoef(np.transpose(own))[0, 1], digits=2)
    print(f"\nPVBM took {seconds[1] / seconds[0]:.0f} times as long.")


if __name__ == "__main__":
    typer.run(main)
