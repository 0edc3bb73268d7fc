"""What the studies share: running the bundles' configs, and printing tables. A study that is run again resumes."""

import contextlib
import csv
import json
import sys

from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle


def train(task, data, bundle, *overlays, **settings):
    settings = {"dataset_dir": data, "output_dir": bundle.absolute(), **settings}
    open_config(find_bundle(task), "train", overlays, settings).get_parsed_content("run")
    return bundle


def evaluate(task, data, out, bundle=None, **settings):
    """The content of metrics.json, with the rows of results.csv as ``rows``."""
    settings = {"dataset_dir": data, "output_dir": out, **settings}
    with contextlib.redirect_stdout(sys.stderr):
        open_config(find_bundle(task, bundle), "evaluate", (), settings).get_parsed_content("run")
    with open(out / "results.csv", encoding="utf-8") as file:
        return {**json.loads((out / "metrics.json").read_text()), "rows": list(csv.DictReader(file))}


def labelled(analysis, cases):
    """Each case's outcome, with the label of the model's main structure."""
    for case in cases:
        outcome = analysis(case)
        yield outcome, analysis.labels(case, outcome.subject, case.labels).masks[analysis.model.main.name]


def dice(mask, label):
    return 2 * (mask & label).sum() / (mask.sum() + label.sum())


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells, digits=4):
    print("|", " | ".join(f"{c:.{digits}f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)
