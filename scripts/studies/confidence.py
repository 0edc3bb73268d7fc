"""Whether the retina's confidence tracks the real score, on photos that are spoilt on purpose."""

from pathlib import Path

import cv2
import numpy as np
import skimage.data
import typer
from scipy import stats

from awnet_monai import Segmenter, labelled_photos
from awnet_monai.io.cases.case import Case
from scripts.studies.runs import dice, heading, labelled, row

RANDOM = np.random.default_rng(0)


def blurred_photo(share):
    return lambda data: cv2.GaussianBlur(data["subject"].pixels, (0, 0), share * data["subject"].diameter)


def dark_photo(gain):
    """With a sensor's noise of one grey level."""
    return lambda data: np.uint8(
        (gain * data["subject"].pixels + RANDOM.normal(0.5, 1, data["subject"].pixels.shape)).clip(0, 255)
    )


SPOILT = {
    "blur, 0.3% of the field": blurred_photo(0.003),
    "blur, 0.6%": blurred_photo(0.006),
    "blur, 1.2%": blurred_photo(0.012),
    "a fifth of the light": dark_photo(0.2),
    "a twentieth": dark_photo(0.05),
}
NO_FUNDUS = ("astronaut", "camera", "brick", "cell", "coffee", "grass", "moon", "immunohistochemistry")


def main(chase: Path, hrf: Path, test: bool = True):
    """With --no-test it runs on the validation photos, where the thresholds are chosen."""
    analysis, pairs = Segmenter("retina").analysis, []
    outcomes, labels = zip(
        *labelled(analysis, labelled_photos([chase, hrf], "test" if test else "validation", 0.1)), strict=True
    )
    heading("Photos", "F1", "Confidence", "Doubtful")

    def show(name, outcomes, labels=None):
        results = [outcome.segmentation for outcome in outcomes]
        confidences, score = [result.measures["confidence"] for result in results], ""
        if labels:
            scores = [dice(result.mask, label) for result, label in zip(results, labels, strict=True)]
            pairs.extend(zip(confidences, scores, strict=True))
            score = np.mean(scores)
        row(name, score, np.mean(confidences), f"{sum(bool(r.doubts) for r in results)} of {len(results)}", digits=2)

    show("ordinary", outcomes, labels)
    for name, spoil in SPOILT.items():
        show(name, [analysis(Case(spoil(outcome.data))) for outcome in outcomes], labels)
    show("no fundus", [analysis(Case(getattr(skimage.data, name)())) for name in NO_FUNDUS])
    print(f"\nSpearman's correlation over {len(pairs)} cases: {stats.spearmanr(pairs).statistic:.2f}")


if __name__ == "__main__":
    typer.run(main)
