"""Both bundles, unchanged, in MONAI Label."""

import shutil

import httpx
import nibabel
import numpy as np
import pytest
import torch

from scripts.phantom import phantom
from tests.helpers import LIVER, RETINA, awnet, dice, read, results
from tests.monailabel import infer, serve
from tests.samples import drawn_fundus, fundus, save, save_series, slices, toy_photo

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("monailabel")


@pytest.fixture(scope="module")
def server(folder, toy, archive):
    for name in ("retina", "liver_paper"):
        assert awnet("upgrade", shutil.copytree(archive / name, folder / f"upgraded_{name}")) == (0, "")
    with serve(folder, toy, archive / "retina", archive / "liver", *folder.glob("upgraded_*")) as client:
        yield client


def ours(task, source, out, *arguments):
    assert awnet("segment", task, source, "-o", out, *arguments) == (0, "")
    return out / results(out)[0]["organs" if task == "liver" else "mask"]


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_photo_gets_awnets_mask(server, tmp_path, name):
    source = save(fundus(), tmp_path / name)
    mask = read(infer(server, RETINA, source, tmp_path / "answer.png"))
    assert set(np.unique(mask)) == {0, 1}
    assert dice(mask, read(ours("retina", source, tmp_path / "out"))) > 0.999


@pytest.mark.parametrize("kind", ["nifti", "dicom"])
def test_a_scan_gets_awnets_mask(server, tmp_path, kind):
    scan, _, affine = phantom(spacing=(3, 4, 8))
    turned = nibabel.Nifti1Image(scan, affine).as_reoriented([[2, -1], [0, 1], [1, -1]])
    if kind == "nifti":
        source = save(turned.get_fdata(), tmp_path / "a.nii.gz", turned.affine)
    else:
        source = save_series(slices(scan, affine), tmp_path / "series")
    answer = nibabel.load(infer(server, LIVER, source, tmp_path / "answer.nii.gz"))
    expected = nibabel.load(ours("liver", source, tmp_path / "out"))
    assert dice(answer.dataobj, expected.dataobj) > 0.999
    np.testing.assert_allclose(answer.affine, expected.affine, atol=1e-3)


@pytest.mark.parametrize(("task", "bundle"), [("retina", RETINA), ("liver", LIVER)], ids=["retina", "liver"])
def test_training_on_submitted_labels_changes_the_next_answer(server, folder, tmp_path, task, bundle):
    """The labels are deliberately unlike the shipped model's masks."""
    scan, liver, affine = phantom(spacing=(4, 4, 8))
    image, label = drawn_fundus(0, 256) if task == "retina" else (scan, liver & (np.arange(30) > 16))
    ending = ".png" if task == "retina" else ".nii.gz"
    source, label = save(image, tmp_path / f"a{ending}", affine), save(label, tmp_path / f"l{ending}", affine)
    before = read(infer(server, bundle, source, tmp_path / f"before{ending}"))
    server.put(
        "/datastore/", params={"image": task}, files={"file": (source.name, source.read_bytes())}
    ).raise_for_status()
    place = {"image": task, "tag": "final"}
    server.put("/datastore/label", params=place, files={"label": (label.name, label.read_bytes())}).raise_for_status()
    request = {"max_epochs": 1, "val_split": 0, "epoch_length": 20}
    done = server.post(f"/train/{bundle.name}", params={"run_sync": True}, json=request)
    assert done.is_success, (folder / "log").read_text()[-5000:]
    server.delete("/datastore/", params={"id": task}).raise_for_status()
    trained = folder / "app/model" / bundle.name
    old, new = (next(iter(torch.load(root / "models/model.pt").values())) for root in (bundle, trained))
    assert 0 < (old - new).abs().max() < 0.05
    after = read(infer(server, bundle, source, tmp_path / f"after{ending}"))
    assert dice(after, read(ours(task, source, tmp_path / "out", "--bundle", trained))) > 0.999
    assert dice(after, read(label)) > dice(before, read(label))


def test_a_model_of_three_structures_names_them_and_answers_with_their_numbers(server, toy, tmp_path):
    assert server.get("/info/").json()["models"]["toy"]["labels"] == {"vessels": 1, "disc": 2, "blue_spot": 3}
    photo, labels = toy_photo(99)
    answer = read(infer(server, toy, save(photo, tmp_path / "a.png"), tmp_path / "answer.png"))
    expected = np.max([number * mask for number, mask in enumerate(labels.values(), 1)], 0)
    assert min(dice(answer == number, expected == number) for number in (1, 2, 3)) > 0.7


@pytest.mark.parametrize(("name", "image"), [("retina", "photo.png"), ("liver", "scans/images/1.nii.gz")])
def test_a_bundle_of_format_1_needs_its_upgrade(server, folder, archive, tmp_path, name, image):
    said = (folder / "log").read_text().count("awnet upgrade")
    with pytest.raises(httpx.HTTPError):
        infer(server, archive / name, archive / image, tmp_path / "answer")
    name = name.replace("liver", "liver_paper")
    (expected,) = archive.glob(f"expected/{name}/*_mask.*")
    answer = infer(server, folder / f"upgraded_{name}", archive / image, tmp_path / expected.name)
    assert dice(read(answer), read(expected)) > 0.98
    assert (folder / "log").read_text().count("awnet upgrade") > said


def test_weights_that_do_not_fit_are_an_error(server, folder, tmp_path):
    shutil.copy(LIVER / "models/model.pt", folder / "app/model" / RETINA.name / "models/model.pt")
    with pytest.raises(httpx.HTTPError):
        infer(server, RETINA, save(fundus(), tmp_path / "a.png"), tmp_path / "answer.png")
