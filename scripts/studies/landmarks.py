"""Data lists for the arteries and veins, and for the disc and fovea, whose labels are mostly points."""

import csv
import json

import cv2
import numpy as np

UNKNOWN = 128
IDRID_DISC = 131  # the median diameter of its masks, in pixels of the quartered photos
HRF_TEST = ("07", "08")


def artery_lists(hrf, hrf_av, out):
    cases = [
        (name[:2] in HRF_TEST, {"image": str(photo), "label": str(hrf_av / "labels" / f"{name}_AVmanual.png")})
        for name, photo in hrf_photos(hrf, hrf_av).items()
    ]
    return saved(cases, out / "HRF_AV.json")


def landmark_lists(idrid, hrf, hrf_av, out):
    """IDRiD's photos with a drawn disc, those with only its centre, and HRF's, whose discs are circles."""
    (folder := out / "landmark_labels").mkdir(parents=True, exist_ok=True)

    def circle(name, shape, x, y, diameter, leeway=0.0):
        """Its edge is unknown for the share ``leeway`` of its radius, either way."""
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        reach = np.hypot(columns - float(x), rows - float(y)) / (float(diameter) / 2)
        label = np.select([reach < 1 - leeway, reach < 1 + leeway], [255, UNKNOWN]).astype(np.uint8)
        cv2.imwrite(path := folder / f"{name}.png", label)
        return str(path)

    drawn, pointed, circled = [], [], []
    for row in rows_of(idrid / "landmarks.csv"):
        name, shape, labels = row["image"], (712, 1072), {}
        if row["fovea_x"]:
            labels["fovea"] = circle(f"{name}_fovea", shape, row["fovea_x"], row["fovea_y"], 0.75 * IDRID_DISC)
        if is_drawn := (mask := idrid / "disc" / f"{name}.png").exists():
            labels["disc"] = str(mask)
        else:
            labels["disc"] = circle(f"{name}_disc", shape, row["disc_x"], row["disc_y"], IDRID_DISC, 0.3)
        case = {"image": str(idrid / "images" / f"{name}.jpg"), "label": labels}
        (drawn if is_drawn else pointed).append((row["split"] == "test", case))
    photos = hrf_photos(hrf, hrf_av)
    for row in rows_of(hrf_av / "discs.csv"):
        name = row["image"]
        label = circle(name, (2336, 3504), row["disc_x"], row["disc_y"], row["disc_diameter"], 0.2)
        circled.append((name[:2] in HRF_TEST, {"image": str(photos[name]), "label": {"disc": label}}))
    lists = {"IDRiD_drawn": drawn, "IDRiD_pointed": pointed, "HRF_discs": circled}
    return [saved(cases, out / f"{name}.json") for name, cases in lists.items()]


def hrf_photos(hrf, hrf_av):
    return {photo.stem: photo for folder in (hrf, hrf_av) for photo in sorted((folder / "images").iterdir())}


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def saved(cases, path, hold_out=True):
    """With ``hold_out``, every eighth training case is for validation."""
    training, test = ([case for is_test, case in cases if is_test == wanted] for wanted in (False, True))
    held_out = training[3::8] * hold_out
    sections = {"training": [case for case in training if case not in held_out], "validation": held_out, "test": test}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(sections, indent=1))
    return path
