"""The labelled photos of the three cameras, as data lists. FIVES comes as a plain folder, with no splits."""

import json

from awnet_monai import labelled_photos

FIVES_TEST = ("2", "3", "4", "5", "10")


def fives_list(fives, out):
    sections = {"training": [], "test": []}
    for case in labelled_photos(fives.absolute(), "all"):
        (label,) = case.labels.values()
        is_test = case.path.name.partition("_")[0] in FIVES_TEST
        sections["test" if is_test else "training"].append({"image": str(case.path), "label": str(label)})
    out.mkdir(parents=True, exist_ok=True)
    (path := out / "FIVES.json").write_text(json.dumps(sections, indent=1))
    return path
