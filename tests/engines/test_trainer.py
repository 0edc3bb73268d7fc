import json
import shutil

import monai.bundle
import numpy as np
import pytest
import torch
from monai.engines import SupervisedEvaluator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from awnet_monai import SupervisedObjective
from awnet_monai.io.study.lock import locked
from awnet_monai.model.weights import read_model
from tests.helpers import RETINA, awnet, read, results, run
from tests.samples import TINY_RETINA, photo_set, save, scan_set


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return photo_set(tmp_path_factory.mktemp("data"))


def train(data, bundle, *arguments, **settings):
    return awnet("train", "retina", data, "-o", bundle, *arguments, **{**TINY_RETINA, "dropout": 0.1, **settings})


def weights(bundle):
    return torch.cat([tensor.flatten() for tensor in torch.load(bundle / "models/model.pt").values()])


def spoil_from(step, monkeypatch):
    steps, real = iter(range(1, 99)), SupervisedObjective.__call__
    monkeypatch.setattr(SupervisedObjective, "__call__", lambda *a: real(*a) / (next(steps) < step))


def test_a_loss_that_is_not_finite_stops_it_and_it_resumes_exactly(data, tmp_path, monkeypatch, capsys):
    assert train(data, tmp_path / "whole") == train(data, tmp_path / "other", seed=1) == (0, "")
    with monkeypatch.context() as patch:
        spoil_from(5, patch)
        status, message = train(data, tmp_path / "cut")
    assert status == 1
    assert "not finite at step 5; the last good checkpoint is" in message
    assert not (tmp_path / "cut/models").exists()
    assert train(data, tmp_path / "cut", num_workers=1) == (0, "")
    assert "Resuming after epoch 1" in capsys.readouterr().err
    assert torch.equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    assert not torch.equal(weights(tmp_path / "other"), weights(tmp_path / "whole"))
    log = EventAccumulator(str(tmp_path / "whole/training/logs")).Reload()
    assert [[event.step for event in log.Scalars(name)] for name in ("loss", "val_dice")] == [[1, 2], [2]]


def test_other_settings_start_afresh_and_lose_nothing(data, tmp_path, capsys):
    train(data, tmp_path)
    old = [(tmp_path / name).read_bytes() for name in ("models/model.pt", "training/checkpoint.pt")]
    train(data, tmp_path, patch_size=24)
    assert "Starting afresh" in capsys.readouterr().err
    assert [path.read_bytes() for path in sorted(tmp_path.rglob("*.replaced-*.pt"))] == old


def test_the_checkpoint_that_validates_best_is_kept(data, tmp_path, monkeypatch):
    scores, seen = iter([0.3, 0.9, 0.1]), []

    def validate(evaluator, epoch):
        seen.append(evaluator.network.stem.weight.detach().clone())
        evaluator.state.metrics["val_dice"] = next(scores)

    monkeypatch.setattr(SupervisedEvaluator, "run", validate)
    assert train(data, tmp_path, epochs=3, val_interval=1) == (0, "")
    kept = torch.load(tmp_path / "models/model.pt")["stem.weight"]
    assert [torch.equal(kept, weight) for weight in seen] == [False, True, False]


def test_validation_is_the_dice_of_the_held_out_photo(data, tmp_path):
    assert train(data, tmp_path / "b", epochs=1, epoch_length=40, learning_rate=0.01, diameters="null") == (0, "")
    options = {"split": "validation", "val_fraction": 0.3}
    assert awnet("evaluate", "retina", data, "-o", tmp_path / "out", "--bundle", tmp_path / "b", **options) == (0, "")
    (row,), log = results(tmp_path / "out"), EventAccumulator(str(tmp_path / "b/training/logs")).Reload()
    assert 0.1 < log.Scalars("val_dice")[0].value == pytest.approx(float(row["f1"]), abs=0.01)


def test_scores_say_which_images_the_model_has_seen(data, tmp_path, capsys):
    assert train(data, tmp_path / "b") == (0, "")
    assert train(photo_set(tmp_path / "one", 1), tmp_path / "c", "--finetune", "--bundle", tmp_path / "b") == (0, "")
    other = photo_set(tmp_path / "other", 5)
    for folder in ("images", "labels"):  # another name, format and way up
        save(np.rot90(read(other / folder / "1.png")), other / folder / "9.tif")
        (other / folder / "1.png").unlink()
    assert awnet("evaluate", "retina", other, "-o", tmp_path / "out", "--bundle", tmp_path / "c") == (0, "")
    seen = {row["input"][7:]: row["seen_in_training"] for row in results(tmp_path / "out")}
    assert seen == {"0.png": "training", "9.tif": "training", "2.png": "training", "3.png": "validation", "4.png": "no"}
    assert "trained on 3 of these 5 images" in capsys.readouterr().out
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["seen_in_training"] == {"training": 3, "validation": 1, "no": 1}


def test_fine_tuning_keeps_what_was_fitted_and_the_bundle_describes_itself(data, tmp_path):
    first, second, short = tmp_path / "first", tmp_path / "second", {"epochs": 1, "epoch_length": 1, "batch_size": 2}
    fitted = {"threshold": 0.3, "diameters": [60, 80], "widths": [4, 8]}
    assert awnet("train", "retina", data, "-o", first, "--config", "paper", **short, **fitted) == (0, "")
    assert awnet("train", "retina", data, "-o", second, "--bundle", first, "--finetune", **short) == (0, "")
    model = read_model(second / "models/model.pt", "retina").declaration
    assert (model.main.threshold, model.preparation.diameters, model.window, model.stride) == (0.3, (60, 80), 48, 5)
    files = {"meta_file": str(second / "configs/metadata.json"), "config_file": str(second / "configs/inference.yaml")}
    monai.bundle.verify_net_in_out(net_id="network_def", device="cpu", any=33, bundle_root=str(second), **files)
    texts = [(second / name).read_text() for name in ("docs/README.md", "configs/metadata.json", "LICENSE")]
    assert "1. Trained from scratch in 1 steps on 3 images" in texts[0]
    assert "2. Fine-tuned" in texts[0]
    assert not any("CHASE" in text for text in texts)


def test_another_tasks_bundle_or_a_busy_folder_is_refused(data, tmp_path):
    assert train(data, tmp_path / "b") == (0, "")
    before = weights(tmp_path / "b")
    status, message = awnet("train", "liver", scan_set(tmp_path / "scans", 1), "-o", tmp_path / "b")
    assert (status, message.split(" ", 1)[1]) == (2, "is a retina bundle; choose a new or empty folder")
    with locked(tmp_path / "b"):
        assert "in use by another run" in train(data, tmp_path / "b", seed=1)[1]
    assert torch.equal(weights(tmp_path / "b"), before)


def test_fine_tuning_starts_from_the_shipped_weights(data, tmp_path):
    assert train(data, tmp_path, "--finetune", settle_batches=0) == (0, "")
    ours, shipped = (torch.load(bundle / "models/model.pt")["stem.weight"] for bundle in (tmp_path, RETINA))
    assert 0 < (ours - shipped).abs().max() < 0.01


@pytest.mark.slow
def test_monai_bundle_run_trains_in_place_and_keeps_the_old_weights(data, tmp_path):
    bundle = shutil.copytree(RETINA, tmp_path / "bundle")
    settings = [f"--{name}={value}" for name, value in {**TINY_RETINA, "finetune": "false"}.items()]
    command = ["python", "-m", "monai.bundle", "run", "training", "--config_file", "configs/train.yaml"]
    run(*command, "--dataset_dir", data, *settings, cwd=bundle)
    assert read_model(bundle / "models/model.pt", "retina").arguments["widths"] == [4, 8]
    (kept,) = bundle.glob("models/model.replaced-*.pt")
    assert kept.read_bytes() == (RETINA / "models/model.pt").read_bytes()
