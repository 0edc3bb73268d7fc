"""The 3D paper's method and its future work, each trained from scratch at one short budget."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from scripts.studies.runs import evaluate, heading, row, train

SEQUENCES = ("InPhase", "OutPhase", "T2SPIR")
VARIANTS = {
    "in_phase": ([], {}),
    "opposed_phase": (["opposed_phase"], {}),
    "t2_spir": (["t2_spir"], {}),
    "mixed": (["mixed"], {}),
    "crf_in_training": (["crf_in_training"], {}),
    "no_attention": ([], {"attention": False}),
    **{f"labels_{count}": (["few_labels"], {"labelled": count}) for count in (1, 3, 9)},
    "finetuned_9": (["few_labels"], {"labelled": 9, "finetune": True, "epochs": 25, "learning_rate": 0.002}),
    "paper": (["paper"], {"cluster_widths": [8, 16, 32, 64, 128], "epochs": 1}),
}


def main(data: Path, out: Path, names: Annotated[list[str] | None, typer.Argument()] = None, epochs: int = 8):
    """DATA is CHAOS's MR folder, with all three sequences. NAMES choose among the variants."""
    heading("Variant", "Clusters alone", *SEQUENCES)
    for name in names or VARIANTS:
        overlays, settings = VARIANTS[name]
        first_stage = out / "in_phase/training/clusters.pt"
        if name.startswith("labels") and first_stage.exists():  # it is the same, so it resumes at its end
            (out / name / "training").mkdir(parents=True, exist_ok=True)
            shutil.copy(first_stage, out / name / "training")
        budget = {"epochs": epochs, "cluster_epochs": 4, "other_sequences": [], "reference": data / "5"}
        bundle = train("liver", data, out / name, *overlays, **{**budget, **settings})

        def dice(folder, bundle=bundle, **settings):
            return evaluate("liver", data, bundle / folder, bundle, **settings)["mean"]["dice"]

        own = {"opposed_phase": "OutPhase", "t2_spir": "T2SPIR"}.get(name, "InPhase")
        clusters = (bundle / "models/clusters.pt").absolute()
        alone = dice("clusters", weights=clusters, crf=False, sequence=own) if clusters.exists() else ""
        scored = [dice(s, sequence=s) if s == own or name in ("in_phase", "mixed") else "" for s in SEQUENCES]
        row(name, alone, *scored, digits=3)


if __name__ == "__main__":
    typer.run(main)
