"""The shipped models on the test splits: their scores, and how well their measures agree with the labels'."""

from pathlib import Path

import numpy as np
import typer

from awnet_monai import Segmenter, labelled_scans
from scripts.studies.photos import fives_list
from scripts.studies.runs import dice, evaluate, heading, row

app = typer.Typer()


@app.command()
def retina(chase: Path, hrf: Path, fives: Path, out: Path):
    sets = {"CHASE-DB1": chase, "HRF": hrf, "FIVES": fives_list(fives, out)}
    heading("Test split", "Settings", "F1", "AUC", "Accuracy", "Sensitivity", "Specificity", "clDice", "Worst F1")
    for camera, data in sets.items():
        for name, settings in {"default": {}, "float32": {"precision": "float32"}, "flips": {"flips": True}}.items():
            scores = evaluate(
                "retina", data, out / f"{camera}, {name}", geometry=False, structures="vessels", **settings
            )
            row(camera, name, *scores["pooled"].values(), scores["min"]["f1"])


@app.command()
def agreement(chase: Path, hrf: Path, fives: Path, out: Path):
    heading("Test split", "Measure", "Labels' mean", "Bias, %", "ICC")
    for camera, data in {"CHASE-DB1": chase, "HRF": hrf, "FIVES": fives_list(fives, out)}.items():
        figures = evaluate("retina", data, out / f"{camera}, measures", structures="vessels")["agreement"]
        for name in ("vessel_density", "total_length_px", "mean_calibre_px", "tortuosity", "branch_points"):
            own = figures[name]
            row(
                camera,
                f"`{name}`",
                f"{own['label']:.5g}",
                f"{100 * own['bias'] / own['label']:+.1f}",
                own["icc"],
                digits=2,
            )


@app.command()
def abdomen(chaos: Path):
    """CHAOS is its MR folder, with all three sequences."""
    analysis = Segmenter("liver").analysis
    heading("Sequence", "Organ", "Dice", "Worst", "Volume error, %", "Limits of agreement, %", "Doubtful")
    for sequence in ("InPhase", "OutPhase", "T2SPIR"):
        pairs = []
        for case in labelled_scans(chaos, "test", sequence):
            outcome = analysis(case)
            pairs.append((outcome.segmentation, analysis.labels(case, outcome.subject, case.labels).masks))
        for name in analysis.model.names:
            scores = [dice(ours.masks[name], theirs[name]) for ours, theirs in pairs]
            errors = np.array([100 * (ours.masks[name].sum() / theirs[name].sum() - 1) for ours, theirs in pairs])
            bias, reach = errors.mean(), 1.96 * errors.std(ddof=1)
            doubtful = sum(ours.findings.status(name) != "ok" for ours, _ in pairs)
            limits = f"{bias - reach:+.0f} to {bias + reach:+.0f}"
            row(sequence, name, np.mean(scores), min(scores), f"{bias:+.1f}", limits, doubtful, digits=3)


if __name__ == "__main__":
    app()
