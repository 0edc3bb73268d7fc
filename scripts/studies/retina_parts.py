"""Train the retina's companion networks. The shipped files are those of `artery_vein_second` and `landmarks`.

Only HRF has arteries and veins. So a first network labels other cameras' training photos, and goes on with those too.
Each run leaves its validation curve in scripts/studies/figures/retina_parts, and one that has it is not repeated.
"""

from pathlib import Path
from typing import Annotated

import typer

from awnet_monai import labelled_photos
from scripts.studies.landmarks import UNKNOWN, artery_lists, landmark_lists
from scripts.studies.photos import fives_list, idrid_training, model_classed_list
from scripts.studies.runs import figures_of, heading, row, train, validation_of

RUNS = ("artery_vein", "artery_vein_second", "landmarks")
SECOND = {"finetune": True, "epochs": 90, "learning_rate": 0.002, "balance": True}


def main(
    chase: Path,
    hrf: Path,
    hrf_av: Path,
    fives: Path,
    idrid: Path,
    out: Path,
    runs: Annotated[list[str] | None, typer.Argument()] = None,
):
    """RUNS are all by default. Each uses one core."""
    chase, hrf, hrf_av, idrid, out = (path.absolute() for path in (chase, hrf, hrf_av, idrid, out))

    def run(name):
        if name == "landmarks":
            lists = landmark_lists(idrid, hrf, hrf_av, out)
            bundle = train("retina", lists, out / name, name, balance=True, ignore_values=UNKNOWN)
        elif name == "artery_vein":
            bundle = train("retina", artery_lists(hrf, hrf_av, out), out / name, name)
        else:
            photos = [case.path for data in (chase, fives_list(fives, out)) for case in labelled_photos(data, "train")]
            made = model_classed_list(
                [*photos, *idrid_training(idrid)[::5]], first := out / "artery_vein", out / "classes"
            )
            lists = [artery_lists(hrf, hrf_av, out), made]
            bundle = train("retina", lists, out / name, "artery_vein", source=first, **SECOND)
        return {"validation_dice": validation_of(bundle)}

    figures = figures_of("retina_parts", RUNS, runs, run)
    heading("Run", "Best validation Dice")
    for name, own in figures.items():
        row(name, max(own["validation_dice"].values()))


if __name__ == "__main__":
    typer.run(main)
