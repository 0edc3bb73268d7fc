"""The 2D paper's studies at a short budget: Table IV, five seeds against LadderNet, the ROC figure, and stride."""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure
from scipy import stats

from awnet_monai import Segmenter, VesselScorer, labelled_photos
from awnet_monai.retina.scores import roc_curve, scores_of
from scripts.studies.runs import heading, row, train

CROP_ONLY = {"augmentations": [{"_target_": "RandSpatialCropd", "keys": ["image", "label"], "roi_size": 48}]}
TABLE_IV = {
    "LadderNet": {"batch_norm": False, "attention": "none", **CROP_ONLY},
    "+ residual block": {"attention": "none", **CROP_ONLY},
    "+ augmentation": {"attention": "none"},
    "+ Type 1 attention": {"attention": "type1"},
    "+ Type 2 attention": {},
}
ENDS = ("LadderNet", "+ Type 2 attention")


def main(data: Path, out: Path, steps: int = 600, batch_size: int = 16, stride: int = 24):
    """DATA is CHASE-DB1 or DRIVE. The paper's first rate is kept for all but the last sixth of the steps."""
    budget = {"epochs": 6, "epoch_length": steps // 6, "batch_size": batch_size, "val_fraction": 0}
    budget["schedule#steps"] = [[0, 1e-3], [5, 1e-4]]
    scorer, known = VesselScorer(), {}

    def counts(name, seed=0, stride=stride):
        if (name, seed, stride) not in known:
            bundle = out / f"row{list(TABLE_IV).index(name) + 1}-seed{seed}"
            train("retina", data, bundle, "paper", seed=seed, **budget, **TABLE_IV[name])
            pipeline = Segmenter("retina", bundle, stride=stride, geometry=False).pipeline
            known[name, seed, stride] = sum(scorer(pipeline(case))[1] for case in labelled_photos(data, "test"))
        return known[name, seed, stride]

    def scores(*run):
        return [scores_of(counts(*run))[name] for name in ("f1", "auc")]

    heading("Model", "F1", "AUC")
    for name in TABLE_IV:
        row(name, *scores(name))

    heading("Seed", "LadderNet F1", "LadderNet AUC", "Attention W-Net F1", "Attention W-Net AUC")
    theirs, ours = (np.array([scores(name, seed) for seed in range(5)]) for name in ENDS)
    for seed in range(5):
        row(seed, *theirs[seed], *ours[seed])
    row("mean", *theirs.mean(0), *ours.mean(0))
    row("p, paired and one-tailed", "", "", *stats.ttest_rel(ours, theirs, alternative="greater").pvalue)

    heading("Stride", "F1", "AUC")
    for step in (48, 24, 12, 5):
        row(step, *scores(ENDS[1], 0, step))

    figure = Figure(figsize=(4.5, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 0.5), ylim=(0.5, 1))
    for name, label, colour in zip(ENDS, ("LadderNet", "Attention W-Net"), ("tab:red", "tab:blue"), strict=True):
        axes.plot(*roc_curve(counts(name)), color=colour, label=f"{label}, AUC {scores(name)[1]:.4f}")
    axes.legend(loc="lower right")
    figure.savefig(out / "roc.png", dpi=100)


if __name__ == "__main__":
    typer.run(main)
