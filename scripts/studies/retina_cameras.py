"""The shipped vessel model, from all three cameras, and its first stage with each camera left out.

A first network learns from the labelled photos. It labels IDRiD's training photos, and then trains on with those too.
Each run leaves its figures in scripts/studies/figures/retina_cameras, and a run that has them is not repeated.
The shipped model.pt is that of the run `all`.
"""

from pathlib import Path
from typing import Annotated

import typer

from scripts.studies.photos import fives_list, model_labelled_list
from scripts.studies.runs import evaluate, figures_of, heading, row, train, validation_of

CAMERAS = ("CHASE-DB1", "HRF", "FIVES")
RUNS = {"all": None, **{f"without-{camera}": camera for camera in CAMERAS}}
SECOND = {"finetune": True, "epochs": 130, "learning_rate": 0.002}


def main(
    chase: Path,
    hrf: Path,
    fives: Path,
    idrid: Path,
    out: Path,
    runs: Annotated[list[str] | None, typer.Argument()] = None,
):
    """RUNS, such as `all` or `without-HRF`, are all by default. Each uses one core."""
    sets = dict(zip(CAMERAS, (chase, hrf, fives_list(fives, out)), strict=True))

    def figures(bundle):
        scores = {
            camera: evaluate("retina", data, bundle.parent / f"{bundle.name}-{camera}", bundle, geometry=False)
            for camera, data in sets.items()
        }
        return {
            "test_f1": {key: round(own["pooled"]["f1"], 4) for key, own in scores.items()},
            "validation_f1": validation_of(bundle),
        }

    def run(name):
        labelled = [data for camera, data in sets.items() if camera != RUNS[name]]
        first = train("retina", labelled, out / name, balance=True)
        if RUNS[name]:
            return {"first": figures(first)}
        made = model_labelled_list(idrid, first, out / f"{name}-labels")
        second = train("retina", [*labelled, made], out / f"{name}-second", source=first, balance=True, **SECOND)
        return {"first": figures(first), "second": figures(second)}

    done = figures_of("retina_cameras", RUNS, runs, run)
    heading("Run", "Stage", "Best validation F1", *CAMERAS)
    for name, stages in done.items():
        for stage, own in stages.items():
            row(name, stage, max(own["validation_f1"].values()), *own["test_f1"].values())


if __name__ == "__main__":
    typer.run(main)
