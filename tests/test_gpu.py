"""What runs on a GPU. With `-p tests.mock_gpu`, pytest runs it on a mock of one."""

import sys

import numpy as np
import pytest
import torch

from awnet_monai import DenseCRF, Segmenter, SoftNCutLoss
from scripts.phantom import phantom
from tests.helpers import ENV, awnet, dice, results, run
from tests.samples import TINY_LIVER, TINY_RETINA, fundus, photo_set, save, scan_set

GPU = "mock" if "tests.mock_gpu" in sys.modules else "cuda"
BOTH = "cpu", GPU
MIXED = "bfloat16" if GPU == "cuda" else "float32"  # the mock has no autocast
pytestmark = pytest.mark.skipif(GPU == "cuda" and not torch.cuda.is_available(), reason="needs a GPU")


def test_the_ncut_loss_and_its_gradient_are_the_cpus():
    logits, image = torch.randn(2, 5, 12, 20, 9, requires_grad=True), torch.rand(2, 1, 12, 20, 9)
    losses = [SoftNCutLoss(3, 0.2)(logits.to(device).softmax(1), image.to(device)).cpu() for device in BOTH]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in losses))


def test_the_crf_is_the_cpus():
    guess, image = torch.randn(3, 20, 18, 7).softmax(0), torch.rand(20, 18, 7)
    refined = [DenseCRF()(guess.to(device), image.to(device), (2, 2, 6)).cpu() for device in BOTH]
    torch.testing.assert_close(*refined, atol=1e-3, rtol=0)


@pytest.mark.parametrize("task", ["retina", "liver"])
def test_inference_is_the_cpus(task, coarse):
    scan, _, affine = phantom(spacing=(4, 4, 8))
    image, bundle, options = (fundus(), coarse, {}) if task == "retina" else (scan, None, {"affine": affine})
    masks = [Segmenter(task, bundle, device=torch.device(device))(image, **options).mask for device in BOTH]
    assert dice(*masks) > 0.99


def test_an_explanation_is_drawn(tmp_path, coarse):
    save(fundus(), photo := tmp_path / "a.png")
    assert awnet("explain", photo, "-o", tmp_path / "out", "--bundle", coarse, device=GPU) == (0, "")
    assert len(list(tmp_path.glob("out/*.png"))) > 1


@pytest.mark.parametrize("flags", [["segment", "liver", "--config", "label_free"], ["clusters"]], ids=" ".join)
def test_the_wnet_runs(tmp_path, flags):
    scans = scan_set(tmp_path / "data", 1) / "images"
    assert awnet(*flags, scans, "-o", tmp_path / "out", device=GPU) == (0, "")
    assert list(tmp_path.glob("out/*.nii.gz"))


@pytest.mark.parametrize(
    ("task", "overlay"),
    [("retina", None), ("retina", "paper"), *(("liver", n) for n in (None, "paper", "one_label", "crf_in_training"))],
)
def test_a_training_resumes_and_is_scored(tmp_path, features, capsys, task, overlay):
    data = (photo_set if task == "retina" else scan_set)(tmp_path / "data")
    flags = ["-o", tmp_path / "b", *["--config", overlay] * bool(overlay)]
    settings = {**TINY_RETINA, "batch_size": 2}
    if task == "liver":
        flags += ["--reference", data / "images/0.nii.gz", "--reference-label", data / "labels/0.nii.gz"]
        settings = {**TINY_LIVER, "epoch_length": 2, **({} if overlay == "paper" else {"features": features})}
    for _ in range(2):
        assert awnet("train", task, data, *flags, device=GPU, num_workers=1, **settings) == (0, "")
    told = capsys.readouterr().err
    assert ("Resuming" in told, "afresh" in told) == (True, False)
    assert awnet("evaluate", task, data, "-o", tmp_path / "out", "--bundle", tmp_path / "b", device=GPU) == (0, "")


@pytest.mark.parametrize("task", ["retina", "liver"])
def test_weights_fine_tuned_in_mixed_precision_run_without_a_gpu(tmp_path, task):
    data = photo_set(tmp_path / "data", 1) if task == "retina" else scan_set(tmp_path / "data", 1)
    settings = {"epochs": 1, "epoch_length": 1, "device": GPU, "precision": MIXED}
    assert awnet("train", task, data, "-o", tmp_path / "b", "--finetune", **settings) == (0, "")
    command = ["awnet", "segment", task, data / "images", "-o", tmp_path / "out", "--bundle", tmp_path / "b"]
    run(*command, env={**ENV, "CUDA_VISIBLE_DEVICES": ""})
    assert np.isfinite([float(row["confidence"]) for row in results(tmp_path / "out")]).all()
