"""Whether confidence tracks the real score, on inputs that are spoilt on purpose."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import skimage.data
import typer
from scipy import ndimage, stats

from awnet_monai import Segmenter, labelled_photos, labelled_scans
from awnet_monai.io.cases.case import Case
from awnet_monai.io.images.volume_files import Volume
from scripts.studies.runs import dice, heading, labelled, row

RANDOM = np.random.default_rng(0)


def blurred_photo(share):
    return lambda data: cv2.GaussianBlur(data["subject"].pixels, (0, 0), share * data["subject"].diameter)


def dark_photo(gain):
    """With a sensor's noise of one grey level."""
    return lambda data: np.uint8(
        (gain * data["subject"].pixels + RANDOM.normal(0.5, 1, data["subject"].pixels.shape)).clip(0, 255)
    )


def blurred_scan(mm):
    def spoil(data):
        volume = data["subject"].volume
        return replace(
            volume, array=ndimage.gaussian_filter(volume.array, mm / np.linalg.norm(volume.affine, axis=0)[:3])
        )

    return spoil


def dark_scan(noise):
    """Less signal is more noise, since intensities are rescaled."""

    def spoil(data):
        real, imaginary = RANDOM.normal(0, noise * data["view"].levels[1], (2, *data["subject"].volume.array.shape))
        return replace(
            data["subject"].volume, array=np.hypot(data["subject"].volume.array + real, imaginary).astype(np.float32)
        )

    return spoil


def turned_scan(flips):
    return lambda data: replace(data["subject"].volume, affine=np.diag([*flips, 1]) @ data["subject"].volume.affine)


SPOILT = {
    "retina": {
        "blur, 0.3% of the field": blurred_photo(0.003),
        "blur, 0.6%": blurred_photo(0.006),
        "blur, 1.2%": blurred_photo(0.012),
        "a fifth of the light": dark_photo(0.2),
        "a twentieth": dark_photo(0.05),
    },
    "liver": {
        "blur, 5 mm": blurred_scan(5),
        "blur, 12 mm": blurred_scan(12),
        "noise, 15% of white": dark_scan(0.15),
        "noise, 40%": dark_scan(0.4),
        "left and right swapped": turned_scan((-1, 1, 1)),
        "upside down": turned_scan((1, 1, -1)),
    },
}


def wrong_anatomy(task, ordinary, labels):
    if task == "retina":
        names = ("astronaut", "camera", "brick", "cell", "coffee", "grass", "moon", "immunohistochemistry")
        return [getattr(skimage.data, name)() for name in names]
    parts = []
    for data, label in zip(
        ordinary, labels, strict=True
    ):  # what lies below the liver, where that is enough for a volume
        lowest = np.flatnonzero(label.any((0, 1)))[0]
        if lowest >= 4:
            parts.append(Volume(data["subject"].volume.array[..., :lowest], data["subject"].volume.affine))
    return parts


def study(task, cases):
    analysis, pairs = Segmenter(task).analysis, []
    outcomes, labels = zip(*labelled(analysis, cases), strict=True)
    ordinary = [outcome.data for outcome in outcomes]
    heading(task.capitalize(), "F1 or Dice", "Confidence", "Doubtful")

    def show(name, outcomes, labels=None):
        results = [outcome.segmentation for outcome in outcomes]
        confidences, score = [result.measures["confidence"] for result in results], ""
        if labels:
            scores = [dice(result.mask, label) for result, label in zip(results, labels, strict=True)]
            pairs.extend(zip(confidences, scores, strict=True))
            score = np.mean(scores)
        row(name, score, np.mean(confidences), f"{sum(bool(r.doubts) for r in results)} of {len(results)}", digits=2)

    show("ordinary", outcomes, labels)
    for name, spoil in SPOILT[task].items():
        show(name, [analysis(Case(spoil(data))) for data in ordinary], labels)
    show("the wrong anatomy", [analysis(Case(image)) for image in wrong_anatomy(task, ordinary, labels)])
    print(f"\nSpearman's correlation over {len(pairs)} cases: {stats.spearmanr(pairs).statistic:.2f}")


def main(chase: Path, hrf: Path, chaos: Path, test: bool = True):
    """With --no-test it runs on the validation photos and training scans, where the thresholds are chosen."""
    study("retina", labelled_photos([chase, hrf], "test" if test else "validation", 0.1))
    study("liver", labelled_scans(chaos, "test" if test else "train"))


if __name__ == "__main__":
    typer.run(main)
