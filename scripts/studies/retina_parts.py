"""Train the retina's companion networks. The shipped artery_vein.pt and landmarks.pt are these runs'.

Each leaves its validation curve in scripts/studies/figures/retina_parts, and a run that has one is not repeated.
"""

from pathlib import Path
from typing import Annotated

import typer

from scripts.studies.landmarks import UNKNOWN, artery_lists, landmark_lists
from scripts.studies.runs import figures_of, heading, row, train, validation_of

RUNS = ("artery_vein", "landmarks")


def main(hrf: Path, hrf_av: Path, idrid: Path, out: Path, runs: Annotated[list[str] | None, typer.Argument()] = None):
    """RUNS are both by default. Each uses one core."""
    hrf, hrf_av, idrid, out = (path.absolute() for path in (hrf, hrf_av, idrid, out))

    def run(name):
        if name == "artery_vein":
            bundle = train("retina", artery_lists(hrf, hrf_av, out), out / name, name)
        else:
            lists = landmark_lists(idrid, hrf, hrf_av, out)
            bundle = train("retina", lists, out / name, name, balance=True, ignore_values=UNKNOWN)
        return {"validation_dice": validation_of(bundle)}

    figures = figures_of("retina_parts", RUNS, runs, run)
    heading("Run", "Best validation Dice")
    for name, own in figures.items():
        row(name, max(own["validation_dice"].values()))


if __name__ == "__main__":
    typer.run(main)
