"""The 2D paper's own network and recipe: one long run, and Table IV's five rows for equal numbers of steps.

Each run leaves its figures in scripts/studies/figures/retina_paper, and a run that has them is not repeated.
"""

import time
from pathlib import Path
from typing import Annotated

import typer
from monai.data import set_track_meta

from scripts.studies.runs import evaluate, figures_of, heading, row, train, validation_of

CROP_ONLY = {"augmentations": [{"_target_": "RandSpatialCropd", "keys": ["image", "label"], "roi_size": 48}]}
TABLE_IV = {
    "laddernet": {"batch_norm": False, "attention": "none", **CROP_ONLY},
    "residual": {"attention": "none", **CROP_ONLY},
    "augmented": {"attention": "none"},
    "type1": {"attention": "type1"},
    "type2": {},
}
# The paper's three rates. Even the long run sees fewer patches than three of its epochs, so the first rate lasts
# longer. BatchNorm's statistics are measured anew because the batches are far smaller than its 1024.
BUDGET = {
    "epochs": 100,
    "schedule#steps": [[0, 1e-3], [70, 1e-4], [90, 5e-5]],
    "settle_batches": 100,
    "train#inferer#stride": 24,
}
LONG = {"epoch_length": 360, "batch_size": 32, "val_interval": 5}
SHORT = {"epoch_length": 180, "batch_size": 16, "val_interval": 10}
# Each run's settings, and the stride at which it is scored.
RUNS = {
    "long": (LONG, 5),
    **{f"{name}-0": ({**SHORT, **parts}, 12) for name, parts in TABLE_IV.items()},
    **{
        f"{name}-{seed}": ({**SHORT, **TABLE_IV[name], "seed": seed}, 12)
        for seed in (1, 2)
        for name in ("laddernet", "type2")
    },
}


def run(name, data, out):
    settings, stride = RUNS[name]
    start = time.process_time()
    bundle = train("retina", data, out / name, "paper", **BUDGET, **settings)
    minutes = (time.process_time() - start) / 60
    scores = evaluate("retina", data, bundle / "scores", bundle, stride=stride, geometry=False)["pooled"]
    return {
        "test": {score: round(value, 5) for score, value in scores.items()},
        "validation_f1": validation_of(bundle),
        "core_minutes": round(minutes, 1),
    }


def main(data: Path, out: Path, runs: Annotated[list[str] | None, typer.Argument()] = None):
    """DATA is CHASE-DB1. RUNS, such as `long` or `type2-0`, are all by default. Each uses one core."""
    set_track_meta(False)  # which halves the cost of Table I
    figures = figures_of("retina_paper", RUNS, runs, lambda name: run(name, data, out))
    heading("Run", "Core-minutes", "Best validation F1", "Test F1", "Test AUC")
    for name, own in figures.items():
        row(name, round(own["core_minutes"]), max(own["validation_f1"].values()), own["test"]["f1"], own["test"]["auc"])


if __name__ == "__main__":
    typer.run(main)
