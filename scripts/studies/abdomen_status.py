"""Whether each organ's status can be trusted, on scans of three contrasts that are spoilt on purpose."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from nibabel.affines import voxel_sizes
from scipy import ndimage

from awnet_monai import Segmenter, labelled_scans
from awnet_monai.io.cases.case import Case
from scripts.studies.runs import dice, heading, row

RANDOM = np.random.default_rng(0)


def blurred(mm):
    return lambda scan: replace(scan, array=ndimage.gaussian_filter(scan.array, mm / voxel_sizes(scan.affine)))


def noisy(share):
    def spoil(scan):
        real, imaginary = RANDOM.normal(0, share * np.percentile(scan.array, 99), (2, *scan.array.shape))
        return replace(scan, array=np.hypot(scan.array + real, imaginary).astype(np.float32))

    return spoil


def shaded(scan):
    """A coil that gives a tenth as much at one side as at the other."""
    return replace(scan, array=scan.array * np.geomspace(0.1, 1, len(scan.array), dtype=np.float32)[:, None, None])


def ghosted(scan):
    """Breathing repeats the picture from front to back."""
    copies = sum(np.roll(scan.array, shift, 1) for shift in (-37, -17, 19, 41))
    return replace(scan, array=scan.array + 0.25 * copies)


def turned(*flips):
    return lambda scan: replace(scan, affine=np.diag([*flips, 1]) @ scan.affine)


SPOILT = {
    "as they are": lambda scan: scan,
    "blur, 4 mm": blurred(4),
    "blur, 9 mm": blurred(9),
    "noise, 10% of white": noisy(0.1),
    "noise, 30%": noisy(0.3),
    "shaded": shaded,
    "ghosts": ghosted,
    "left and right swapped": turned(-1, 1, 1),
    "front and back swapped": turned(1, -1, 1),
    "upside down": turned(1, 1, -1),
}


def masks_of(analysis, cases):
    """For each copy and organ: how it was spoilt, the organ, its Dice, its confidence, and its doubts' codes."""
    for case in cases:
        subject = analysis.read(case).subject
        labels = analysis.labels(case, subject, case.labels).masks
        for how, spoil in SPOILT.items():
            result = analysis(Case(spoil(subject.volume))).segmentation
            for organ in analysis.model.structures:
                codes = {code for code, _, name in result.findings.doubts if name in (None, organ.name)}
                confidence = result.measures[analysis.model.column(organ, "confidence")]
                yield how, organ.name, dice(result.masks[organ.name], labels[organ.name]), confidence, codes


def main(chaos: Path, bundle: Path | None = None, split: str = "test"):
    """CHAOS is its MR folder. Thresholds are chosen with a BUNDLE that was trained without the subjects in it."""
    cases = labelled_scans(chaos, split, ["InPhase", "OutPhase", "T2SPIR"])
    by_kind, by_organ = defaultdict(list), defaultdict(list)
    for how, organ, score, confidence, codes in masks_of(Segmenter("liver", bundle).analysis, cases):
        by_kind[how].append((score, confidence, bool(codes)))
        by_organ[organ].append((score, codes))

    heading("Scans", "Dice", "Confidence", "Doubtful")
    for how, masks in by_kind.items():
        scores, confidences, doubted = np.array(masks).T
        row(how, scores.mean(), confidences.mean(), f"{doubted.sum():.0f} of {len(masks)}", digits=2)
    heading("Organ", "Poor, but `ok`", "Over 0.90, but `doubtful`", "Of those, only for being cut")
    for organ, masks in by_organ.items():
        poor = [not codes for score, codes in masks if score < (0.85 if organ == "liver" else 0.75)]
        good = [codes for score, codes in masks if score > 0.9]
        row(organ, f"{sum(poor)} of {len(poor)}", f"{sum(map(bool, good))} of {len(good)}", good.count({"cut"}))


if __name__ == "__main__":
    typer.run(main)
