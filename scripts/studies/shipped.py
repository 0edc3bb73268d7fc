"""The shipped models on the test splits: their scores, and how well their measures agree with the labels'."""

from pathlib import Path

import numpy as np
import typer

from awnet_monai import Segmenter, labelled_photos, labelled_scans
from scripts.studies.photos import fives_list
from scripts.studies.runs import dice, evaluate, heading, labelled, row

app = typer.Typer()


@app.command()
def retina(chase: Path, hrf: Path, fives: Path, out: Path):
    sets = {"CHASE-DB1": chase, "HRF": hrf, "FIVES": fives_list(fives, out)}
    heading("Test split", "Settings", "F1", "AUC", "Accuracy", "Sensitivity", "Specificity", "clDice", "Worst F1")
    for camera, data in sets.items():
        for name, settings in {"default": {}, "float32": {"precision": "float32"}, "flips": {"flips": True}}.items():
            scores = evaluate("retina", data, out / f"{camera}, {name}", geometry=False, **settings)
            row(camera, name, *scores["pooled"].values(), scores["min"]["f1"])
    heading("Cases", "Measure", "Label's mean", "Mean difference, %", "Mean absolute difference, %", "Pearson r")
    for camera, data in sets.items():
        agreement(camera, labelled_photos(data, "test"))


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


def agreement(title, cases):
    analysis, pairs = Segmenter("retina").analysis, []
    for outcome, label in labelled(analysis, cases):
        theirs = analysis.measures(outcome.subject, {analysis.model.main.name: label}).measures
        pairs.append({name: (outcome.segmentation.measures[name], value) for name, value in theirs.items()})
    for name in (name for name in pairs[0] if name != "fov_diameter_px"):
        ours, theirs = np.array([pair[name] for pair in pairs], float).T
        error = 100 * (ours / theirs - 1)
        differences = f"{error.mean():+.1f}", f"{np.abs(error).mean():.1f}"
        row(title, f"`{name}`", f"{theirs.mean():.5g}", *differences, np.corrcoef(ours, theirs)[0, 1], digits=2)


if __name__ == "__main__":
    app()
