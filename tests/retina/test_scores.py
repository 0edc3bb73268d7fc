import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from awnet_monai import PhotoScorer, Segmenter
from awnet_monai.engines.cohort.scoring import Totals
from awnet_monai.io.images.subjects import Photo


@pytest.fixture(scope="module")
def scorer():
    return PhotoScorer(Segmenter("retina").model)


def test_pooled_scores_are_those_of_all_the_labelled_pixels_in_view(scorer, tmp_path):
    random, totals, cases = np.random.default_rng(0), Totals(), []
    for side in (30, 70):
        label, unknown, fov = random.random((3, side, side)) < np.reshape([0.2, 0.1, 0.8], (3, 1, 1))
        probability = (random.normal(0.25 + label * side / 150, 0.2)).clip(0, 1)
        scores, counts = scorer.score(Photo(None, label, fov, side), probability > 0.5, probability, label, unknown)
        totals.add([scores], {"vessels": counts}, {}, [])
        cases.append({"label": label, "probability": probability, "mask": probability > 0.5, "fov": fov & ~unknown})
    scorer.summarise(totals, tmp_path / "metrics.json")
    scorer.draw(totals, tmp_path / "roc.png")
    label, p, mask = (np.concatenate([c[key][c["fov"]] for c in cases]) for key in ("label", "probability", "mask"))
    expected = {
        "f1": 2 * (mask & label).sum() / (mask.sum() + label.sum()),
        "auc": mannwhitneyu(p[label], p[~label]).statistic / label.sum() / (~label).sum(),
        "accuracy": (mask == label).mean(),
        "sensitivity": mask[label].mean(),
        "specificity": (~mask[~label]).mean(),
    }
    pooled = json.loads((tmp_path / "metrics.json").read_text())["pooled"]
    assert {name: pooled[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")


def test_cldice_forgives_width_and_counts_length(scorer):
    label, mask = np.zeros((2, 20, 220), bool)
    label[8:13, 10:210], mask[10, 10:110] = True, True
    scores, _ = scorer.score(Photo(None, mask, np.ones_like(mask), 220), mask, mask * 1.0, label, None)
    assert scores["cldice"] == pytest.approx(2 * 1 * 0.5 / 1.5, abs=0.02)
