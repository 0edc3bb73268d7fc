"""The shipped models on the test splits: scores, the liver's stages, and how well the measures agree with labels'."""

from pathlib import Path

import numpy as np
import typer

from awnet_monai import MergeChannelsd, Segmenter, labelled_photos, labelled_scans
from awnet_monai.abdomen.pseudo_labels import refine
from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from scripts.studies.runs import dice, evaluate, heading, labelled, row


def main(chase: Path, hrf: Path, fives: Path, chaos: Path, out: Path):
    """CHAOS is its MR folder, with all three sequences."""
    heading("Test split", "Precision", "F1", "AUC", "Accuracy", "Sensitivity", "Specificity", "clDice", "Worst F1")
    for data in (chase, hrf, fives):
        for name, settings in {
            "float32": {"precision": "float32"},
            "bfloat16": {"precision": "bfloat16"},
            "bfloat16, flips": {"precision": "bfloat16", "flips": True},
        }.items():
            scores = evaluate("retina", data, out / f"{data.name}, {name}", report=True, **settings)
            row(data.name, name, *scores["pooled"].values(), scores["min"]["f1"])

    heading("Sequence", "Precision", "Dice", "IoU", "RAVD, %", "ASSD, mm", "MSSD, mm", "Worst Dice", "Doubtful")
    for sequence in ("InPhase", "OutPhase", "T2SPIR"):
        for precision in ("float32", "bfloat16"):
            options = {"sequence": sequence, "precision": precision, "report": True}
            scores = evaluate("liver", chaos, out / f"{sequence}-{precision}", **options)
            doubtful = sum(case["status"] != "ok" for case in scores["rows"])
            row(sequence, precision, *scores["mean"].values(), scores["min"]["dice"], doubtful)

    stages(labelled_scans(chaos, "test"))
    heading("Cases", "Measure", "Label's mean", "Mean difference, %", "Mean absolute difference, %", "Pearson r")
    for data in (chase, hrf):
        agreement("retina", data.name, labelled_photos(data, "test"))
    agreement("liver", "CHAOS", labelled_scans(chaos, "test"))


def stages(scans):
    bundle = find_bundle("liver")
    first = {"weights": bundle.root / "models/clusters.pt"}
    grown = Segmenter("liver", **first)
    steps = open_config(bundle, "train", (), {}).get_parsed_content("refinement")
    grown.analysis.pipeline.postprocessing = refine([MergeChannelsd("pred", grown.model), *steps], grown.model)
    heading("Stage", "Mean Dice", "Worst")
    for name, segmenter in {
        "Clusters alone": Segmenter("liver", **first, crf=False, tidy=False),
        "Clusters with the CRF": Segmenter("liver", **first, as_written=True),
        "Their largest piece": Segmenter("liver", **first, as_written=True, tidy=True),
        "Grown, with the CRF": grown,
        "Self-trained": Segmenter("liver", crf=False),
        "Self-trained, with the CRF": Segmenter("liver"),
    }.items():
        scores = [dice(outcome.segmentation.mask, label) for outcome, label in labelled(segmenter.analysis, scans)]
        row(name, np.mean(scores), min(scores), digits=3)


def agreement(task, title, cases):
    analysis, pairs = Segmenter(task).analysis, []
    for outcome, label in labelled(analysis, cases):
        theirs = analysis.measures(outcome.subject, {analysis.model.main.name: label}).measures
        pairs.append({name: (outcome.segmentation.measures[name], value) for name, value in theirs.items()})
    for name in pairs[0]:
        ours, theirs = np.array([pair[name] for pair in pairs], float).T
        error = 100 * (ours / theirs - 1)
        differences = f"{error.mean():+.1f}", f"{np.abs(error).mean():.1f}"
        row(title, f"`{name}`", f"{theirs.mean():.5g}", *differences, np.corrcoef(ours, theirs)[0, 1], digits=2)


if __name__ == "__main__":
    typer.run(main)
