"""How the default recipe holds up on a camera that it never saw: train on one data set, and score the other."""

from pathlib import Path

import typer

from scripts.studies.runs import evaluate, heading, row, train


def main(chase: Path, hrf: Path, out: Path, epochs: int = 8):
    heading("Trained on", "Scored on", "F1", "AUC")
    for source in (chase, hrf):
        bundle = train("retina", source, out / source.name, epochs=epochs)
        for target in (chase, hrf):
            pooled = evaluate("retina", target, out / f"{source.name}-on-{target.name}", bundle)["pooled"]
            row(source.name, target.name, pooled["f1"], pooled["auc"])


if __name__ == "__main__":
    typer.run(main)
