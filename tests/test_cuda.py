import numpy as np
import pytest
import torch

from awnet_monai import DenseCRF, Segmenter, SoftNCutLoss
from scripts.phantom import phantom
from tests.helpers import ENV, awnet, dice, results, run
from tests.samples import TINY_LIVER, TINY_RETINA, fundus, photo_set, scan_set

pytestmark = pytest.mark.cuda


def test_the_ncut_loss_and_its_gradient_are_the_cpus():
    logits, image = torch.randn(2, 5, 12, 20, 9, requires_grad=True), torch.rand(2, 1, 12, 20, 9)
    losses = [SoftNCutLoss(3, 0.2)(logits.to(device).softmax(1), image.to(device)).cpu() for device in ("cpu", "cuda")]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in losses))


def test_the_crf_is_the_cpus():
    guess, image = torch.randn(3, 20, 18, 7).softmax(0), torch.rand(20, 18, 7)
    refined = [DenseCRF()(guess.to(device), image.to(device), (2, 2, 6)).cpu() for device in ("cpu", "cuda")]
    torch.testing.assert_close(*refined, atol=1e-3, rtol=0)


@pytest.mark.parametrize("task", ["retina", "liver"])
def test_inference_is_the_cpus(task):
    scan, _, affine = phantom()
    image, options = (fundus(), {}) if task == "retina" else (scan, {"affine": affine})
    assert dice(*(Segmenter(task, device=device)(image, **options).mask for device in ("cpu", "cuda"))) > 0.99


@pytest.mark.parametrize("task", ["retina", "liver"])
def test_weights_trained_in_mixed_precision_run_without_a_gpu(tmp_path, task):
    data = (photo_set if task == "retina" else scan_set)(tmp_path / "data")
    settings = TINY_RETINA if task == "retina" else {**TINY_LIVER, "clusters": [1, 2, 3, 4]}
    assert awnet("train", task, data, "-o", tmp_path / "b", device="cuda", precision="bfloat16", **settings) == (0, "")
    command = ["awnet", "segment", task, data / "images", "-o", tmp_path / "out", "--bundle", tmp_path / "b"]
    run(*command, env={**ENV, "CUDA_VISIBLE_DEVICES": ""})
    assert np.isfinite([float(row["confidence"]) for row in results(tmp_path / "out")]).all()
