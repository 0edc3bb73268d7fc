"""Data lists for the vessels: FIVES comes as a plain folder with no splits, and models label what others lack."""

import os

import cv2
import numpy as np

from awnet_monai import Segmenter, labelled_photos
from awnet_monai.io.cases.case import Case
from scripts.spoils import spoilt
from scripts.studies.landmarks import rows_of, saved

FIVES_TEST = ("2", "3", "4", "5", "10")
BAYER = (np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]]) + 0.5) / 16


def fives_list(fives, out):
    cases = []
    for case in labelled_photos(fives.absolute(), "all"):
        (label,) = case.labels.values()
        cases.append((case.path.name.partition("_")[0] in FIVES_TEST, {"image": str(case.path), "label": str(label)}))
    return saved(cases, out / "FIVES.json", hold_out=False)


def idrid_training(idrid):
    rows = rows_of(idrid / "landmarks.csv")
    return [(idrid / "images" / f"{row['image']}.jpg").absolute() for row in rows if row["split"] == "train"]


def model_labelled_list(idrid, bundle, out):
    """IDRiD's training photos. Each mask is its probability, dithered: a threshold would teach false certainty."""
    segment, cases = Segmenter("retina", bundle, flips=True, geometry=False), []
    out.mkdir(parents=True, exist_ok=True)
    for photo in idrid_training(idrid):
        if not (label := (out / f"{photo.stem}.png").absolute()).exists():
            probability = segment(photo).probability
            rows, columns = np.indices(probability.shape, sparse=True)
            cv2.imwrite(label, (probability > BAYER[rows % 4, columns % 4]) * np.uint8(255))
        cases.append((False, {"image": str(photo), "label": {"vessels": str(label)}, "model_labelled": True}))
    return saved(cases, out / "IDRiD.json", hold_out=False)


def model_classed_list(photos, bundle, out):
    """Arteries and veins where three of four copies agree. A vessel that gets neither class is not learnt from."""
    analysis, cases = Segmenter("retina", bundle, structures=["artery", "vein"], geometry=False).analysis, []
    out.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        labels = {name: str((out / f"{photo.stem}_{name}.png").absolute()) for name in ("artery", "vein")}
        if not all(map(os.path.exists, labels.values())):
            subject, votes = analysis.read(Case(photo, photo)).subject, dict.fromkeys(labels, 0)
            copies = subject.pixels, subject.pixels, spoilt(subject, "blur", 0), spoilt(subject, "dark", 0)
            for pixels, axes in zip(copies, [(), (0, 1), (0,), (1,)], strict=True):
                masks = analysis.segment(Case(np.flip(pixels, axes).copy())).segmentation.masks
                votes = {name: own + np.flip(masks[name], axes) for name, own in votes.items()}
            for name, label in labels.items():
                cv2.imwrite(label, (votes[name] >= 3) * np.uint8(255))
        cases.append((False, {"image": str(photo), "label": labels, "model_labelled": True}))
    return saved(cases, out / "classed.json", hold_out=False)
