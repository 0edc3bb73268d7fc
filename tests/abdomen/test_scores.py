import numpy as np
import pytest
import torch
from monai import metrics

from awnet_monai import OrganScorer, Segmenter
from awnet_monai.io.images.subjects import Scan
from awnet_monai.io.images.volume import Volume


def test_scores_are_in_millimetres_and_agree_with_monais():
    mask, label = np.zeros((2, 20, 20, 12), bool)
    mask[4:14, 4:14, 2:6], label[4:14, 6:14, 2:9] = True, True
    scan = Scan(None, Volume(mask, np.diag([1.5, 2, 7, 1])))
    scores, _ = OrganScorer(Segmenter("liver").model).score(scan, mask, mask, label, None)
    pair = [torch.from_numpy(array)[None, None] for array in (mask, label)]
    assd = metrics.compute_average_surface_distance(*pair, True, symmetric=True, spacing=(1.5, 2.0, 7.0)).item()
    expected = {"dice": 640 / 960, "iou": 320 / 640, "ravd_percent": 100 * 160 / 560, "assd_mm": assd, "mssd_mm": 21}
    assert scores == pytest.approx(expected, rel=1e-5)
