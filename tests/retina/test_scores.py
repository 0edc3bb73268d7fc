import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from awnet_monai import VesselScorer


def test_pooled_scores_are_those_of_all_the_pixels_in_view(tmp_path):
    random, scorer, cases = np.random.default_rng(0), VesselScorer(), []
    for side in (30, 70):
        label = random.random((side, side)) < 0.2
        probability = (random.normal(0.25 + label * side / 150, 0.2)).clip(0, 1)
        fov = random.random(label.shape) < 0.8
        cases.append({"label": label, "probability": probability, "mask": probability > 0.5, "fov": fov})
    scores, counts = zip(*map(scorer, cases), strict=True)
    scorer.summarise(scores, sum(counts), tmp_path)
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


def test_cldice_forgives_width_and_counts_length():
    label, mask = np.zeros((2, 20, 220), bool)
    label[8:13, 10:210], mask[10, 10:110] = True, True
    scores, _ = VesselScorer()({"label": label, "mask": mask, "probability": mask * 1.0, "fov": np.ones_like(mask)})
    assert scores["cldice"] == pytest.approx(2 * 1 * 0.5 / 1.5, abs=0.02)
