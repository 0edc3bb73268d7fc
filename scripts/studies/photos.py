"""Data lists for the vessels: FIVES comes as a plain folder with no splits, and IDRiD has no labels of them."""

import cv2
import numpy as np

from awnet_monai import Segmenter, labelled_photos
from scripts.studies.landmarks import rows_of, saved

FIVES_TEST = ("2", "3", "4", "5", "10")
BAYER = (np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]]) + 0.5) / 16


def fives_list(fives, out):
    cases = []
    for case in labelled_photos(fives.absolute(), "all"):
        (label,) = case.labels.values()
        cases.append((case.path.name.partition("_")[0] in FIVES_TEST, {"image": str(case.path), "label": str(label)}))
    return saved(cases, out / "FIVES.json", hold_out=False)


def model_labelled_list(idrid, bundle, out):
    """IDRiD's training photos. Each mask is its probability, dithered: a threshold would teach false certainty."""
    segment, cases = Segmenter("retina", bundle, flips=True, geometry=False), []
    out.mkdir(parents=True, exist_ok=True)
    for name in (row["image"] for row in rows_of(idrid / "landmarks.csv") if row["split"] == "train"):
        photo, label = (idrid / "images" / f"{name}.jpg").absolute(), (out / f"{name}.png").absolute()
        if not label.exists():
            probability = segment(photo).probability
            rows, columns = np.indices(probability.shape, sparse=True)
            cv2.imwrite(label, (probability > BAYER[rows % 4, columns % 4]) * np.uint8(255))
        cases.append((False, {"image": str(photo), "label": {"vessels": str(label)}, "model_labelled": True}))
    return saved(cases, out / "IDRiD.json", hold_out=False)
