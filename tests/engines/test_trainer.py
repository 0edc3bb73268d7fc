import shutil

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from awnet_monai import SupervisedObjective, read_description
from tests.helpers import RETINA, awnet, run
from tests.samples import TINY_RETINA, photo_set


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
    assert [path.read_bytes() for path in sorted(tmp_path.rglob("*.replaced-*"))] == old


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
    assert read_description(bundle / "models/model.pt", "AttentionWNet2D")["arguments"]["widths"] == [4, 8]
    (kept,) = bundle.glob("models/model.replaced-*.pt")
    assert kept.read_bytes() == (RETINA / "models/model.pt").read_bytes()
