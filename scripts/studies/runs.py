"""What the studies share: running the bundles' configs, and printing tables. A study that is run again resumes."""

import contextlib
import csv
import json
import sys
from pathlib import Path

import cv2
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from awnet_monai.engines.program import keep_freed_memory


def train(task, data, bundle, *overlays, source=None, **settings):
    settings = {"dataset_dir": data, "output_dir": bundle.absolute(), **settings}
    open_config(find_bundle(task, source), "train", overlays, settings).get_parsed_content("run")
    return bundle


def evaluate(task, data, out, bundle=None, **settings):
    """The content of metrics.json, with the rows of results.csv as ``rows``."""
    settings = {"dataset_dir": data, "output_dir": out, **settings}
    with contextlib.redirect_stdout(sys.stderr):
        open_config(find_bundle(task, bundle), "evaluate", (), settings).get_parsed_content("run")
    with open(out / "results.csv", encoding="utf-8") as file:
        return {**json.loads((out / "metrics.json").read_text()), "rows": list(csv.DictReader(file))}


def validation_of(bundle):
    """A retina training's score at each epoch that had one."""
    log = EventAccumulator(str(bundle / "training" / "logs")).Reload()
    return {event.step: round(event.value, 4) for event in log.Scalars("val_dice")}


def figures_of(study, names, wanted, run):
    """Do each of the ``wanted`` runs, or of all, that has no figures yet, on one core. Returns all that there are."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    keep_freed_memory()
    (folder := Path(__file__).parent / "figures" / study).mkdir(parents=True, exist_ok=True)
    for name in wanted or names:
        if not (path := folder / f"{name}.json").exists():
            path.write_text(json.dumps(run(name), indent=1) + "\n")
    return {name: json.loads(path.read_text()) for name in names if (path := folder / f"{name}.json").exists()}


def dice(mask, label):
    return 2 * (mask & label).sum() / (mask.sum() + label.sum())


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells, digits=4):
    print("|", " | ".join(f"{c:.{digits}f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)
