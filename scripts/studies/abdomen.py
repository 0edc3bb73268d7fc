"""The abdomen's three levels of supervision, the W-Net's controls, and a model that moves to a contrast it never saw.

Each run leaves its figures in scripts/studies/figures/abdomen, and a run that has them is not repeated.
The shipped model.pt is that of the run `nine`, and clusters.pt that of `wnet-0`.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from awnet_monai.model.weights import read_model
from scripts.studies import trunks
from scripts.studies.runs import evaluate, figures_of, heading, row, train

ORGANS = {"liver": "dice", **{name: f"{name}_dice" for name in ("right_kidney", "left_kidney", "spleen")}}
SEQUENCES = ["InPhase", "OutPhase", "T2SPIR"]

CONTROLS = {
    "wnet": {},
    "no_features": {"features": None, "cluster_count": 15, "ncut_weight": 1},  # the paper's objective
    "no_ncut": {"ncut_weight": 0},
    "no_second_unet": {"reconstruction": False},
    "no_attention": {"attention": False},
}
# Each run's overlays and settings.
RUNS = {
    "nine": (["supervised"], {}),
    "nine_longer": (["supervised"], {"finetune": True, "epochs": 200, "learning_rate": 0.005}),
    "one": (["one_label"], {}),
    "none": ([], {}),
    "t1": (["supervised"], {"sequence": SEQUENCES[:2], "epochs": 35, "invented": 0.6}),
    "t1_adapted": ([], {"finetune": True, "sequence": "T2SPIR", "epochs": 20}),
    **{
        f"{name}-{seed}": (["clusters_only"], {**settings, "seed": seed, "least_match": 0})
        for seed in range(3)
        for name, settings in CONTROLS.items()
    },
}


def run(name, chaos, maps, out):
    overlays, settings = RUNS[name]
    data, source = chaos, out / name.partition("_")[0] if settings.get("finetune") else None
    if "supervised" in overlays:
        data = [chaos, out / "trunks"]
        if not data[1].exists():
            trunks.main(maps, data[1])
    elif not source:
        settings = {**settings, "reference": chaos / "5", "describer#folder": out / "features"}
    bundle = train("liver", data, out / name, "organs", *overlays, source=source, **settings)
    trials, named = {sequence: {"sequence": sequence} for sequence in SEQUENCES}, list(ORGANS)
    if "clusters_only" in overlays:  # an organ that gets no cluster scores 0
        structures = read_model(bundle / "models/model.pt", "liver").declaration.structures
        named = [structure.name for structure in structures if structure.channels]
        trials = {"InPhase": {"structures": named}, "InPhase, no CRF": {"structures": named, "crf": False}}
    if name.startswith("t1"):  # their T2 labels are not read in training, so recipes are chosen by them
        trials["T2SPIR, training subjects"] = {"sequence": "T2SPIR", "split": "train"}
    means = {key: evaluate("liver", chaos, bundle / key, bundle, **own)["mean"] for key, own in trials.items()}
    return {
        key: {organ: round(mean[column], 4) if organ in named else 0.0 for organ, column in ORGANS.items()}
        for key, mean in means.items()
    }


def main(chaos: Path, maps: Path, out: Path, runs: Annotated[list[str] | None, typer.Argument()] = None):
    """CHAOS is its MR folder, and MAPS holds TotalSegmentator's label maps. RUNS are all by default, on one core."""
    scores = {}
    for name, trials in figures_of("abdomen", RUNS, runs, lambda name: run(name, chaos, maps, out)).items():
        for trial, organs in trials.items():
            scores.setdefault((name.partition("-")[0], trial), []).append(list(organs.values()))
    heading("Run", "Scans", "Seeds", *ORGANS)
    for key, seeds in scores.items():
        cells = [
            f"{own.mean():.3f}" + f" ({own.min():.2f}–{own.max():.2f})" * (len(own) > 1) for own in np.array(seeds).T
        ]
        row(*key, len(seeds), *cells)


if __name__ == "__main__":
    typer.run(main)
