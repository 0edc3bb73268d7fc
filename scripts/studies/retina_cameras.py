"""The shipped vessel model, from all three cameras, and the same recipe with each camera left out.

Each run leaves its figures in scripts/studies/figures/retina_cameras, and a run that has them is not repeated.
The shipped model.pt is that of the run `all`.
"""

from pathlib import Path
from typing import Annotated

import typer

from scripts.studies.photos import fives_list
from scripts.studies.runs import evaluate, figures_of, heading, row, train, validation_of

CAMERAS = ("CHASE-DB1", "HRF", "FIVES")
RUNS = {"all": None, **{f"without-{camera}": camera for camera in CAMERAS}}


def main(chase: Path, hrf: Path, fives: Path, out: Path, runs: Annotated[list[str] | None, typer.Argument()] = None):
    """RUNS, such as `all` or `without-HRF`, are all by default. Each uses one core."""
    sets = dict(zip(CAMERAS, (chase, hrf, fives_list(fives, out)), strict=True))

    def run(name):
        bundle = train("retina", [data for camera, data in sets.items() if camera != RUNS[name]], out / name)
        scores = {
            camera: evaluate("retina", data, bundle / camera, bundle, geometry=False)["pooled"]
            for camera, data in sets.items()
        }
        return {
            "test_f1": {key: round(own["f1"], 4) for key, own in scores.items()},
            "validation_f1": validation_of(bundle),
        }

    figures = figures_of("retina_cameras", RUNS, runs, run)
    heading("Run", *CAMERAS)
    for name, own in figures.items():
        row(name, *own["test_f1"].values())


if __name__ == "__main__":
    typer.run(main)
