import os
import shutil
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from awnet_monai.model.weights import read_model
from tests.helpers import RETINA, ROOT, awnet
from tests.samples import save, toy_photo

TOY = """
structures:
  - vessels
  - disc
  - {name: blue_spot, code: ["42", 99TOY, Blue spot], colour: [0, 0, 255], size: [0.001, 0.1]}
epochs: 1
epoch_length: 250
patch_size: 32
widths: [8, 8]
learning_rate: 0.02
diameters: null
augmentations:
  - {_target_: awnet_monai.RandPatchd, size: 32, zoom: [0.9, 1.1]}
  - {_target_: RandFlipd, keys: [image, label], prob: 0.5}
"""

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Files with slow tests go first, so that no process is left to finish one alone."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(autouse=True)
def _isolate(monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    """Real data and vendors' files, which are not part of the project."""
    folder = Path(os.environ.get("AWNET_SHARED", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the real data in {folder}; set AWNET_SHARED if it is elsewhere")
    return folder


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A bundle of three overlapping structures, trained on photos that each lack the label of one."""
    folder = tmp_path_factory.mktemp("toy")
    for number in range(9):
        photo, labels = toy_photo(number)
        save(photo, folder / f"data/images/{number}.png")
        for name in labels.keys() - {list(labels)[number % 3]}:
            save(labels[name], folder / f"data/labels/{name}/{number}.png")
    (folder / "toy.yaml").write_text(TOY)
    assert awnet("train", "retina", folder / "data", "-o", folder / "toy", "--config", folder / "toy.yaml") == (0, "")
    return folder / "toy"


@pytest.fixture(scope="session")
def coarse(tmp_path_factory):
    """The shipped retina bundle on a smaller grid, for tests of files and rows, which need many masks and no detail."""
    bundle = shutil.copytree(RETINA, tmp_path_factory.mktemp("coarse") / RETINA.name)
    for path in (bundle / "models/model.pt", bundle / "models/artery_vein.pt"):
        saved = read_model(path, "retina")
        replace(saved, declaration=saved.declaration.revised(diameters=[384, 384])).save(path)
    return bundle


@pytest.fixture(scope="session")
def features(tmp_path_factory):
    """A folder as the hub has it, with a small DINOv2 of random weights. Those still tell brightnesses apart."""
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    shape = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, patch_size=4, image_size=32)
    Dinov2Model(shape).save_pretrained(folder := tmp_path_factory.mktemp("features"))
    return folder


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    with tarfile.open(ROOT / "tests/format1/stored.tar.xz") as tar:
        tar.extractall(folder := tmp_path_factory.mktemp("format1"), filter="data")
    return folder


@pytest.fixture
def stored(archive, tmp_path, monkeypatch):
    """A copy of what format 1 left on disk, as the working folder. tests/format1/make.py says what is in it."""
    monkeypatch.chdir(shutil.copytree(archive, tmp_path / "stored"))
    return tmp_path / "stored"
