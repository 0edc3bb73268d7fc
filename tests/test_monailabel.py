"""Both bundles, unchanged, in MONAI Label."""

import json
import shutil

import httpx
import nibabel
import numpy as np
import pytest
import SimpleITK
import torch
from PIL import Image

from awnet_monai import Segmenter
from scripts.phantom import phantom
from tests.helpers import LIVER, RETINA, awnet, dice, read, results
from tests.monailabel import infer, infer_as_slicer, serve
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


def numbered(photo, **settings):
    """What the answer for a photo should be."""
    segment = Segmenter("retina", **settings)
    return segment(photo).label_map({name: number for number, name in enumerate(segment.model.names, 1)})


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_photo_gets_awnets_masks(server, tmp_path, name):
    source = save(fundus(), tmp_path / name)
    answer = read(infer(server, RETINA, source, tmp_path / "answer.png"))
    assert set(np.unique(answer)) >= {0, 2, 3, 4, 5}
    assert np.mean(answer != numbered(source)) < 0.001


def test_slicers_answer_overlays_a_turned_photo_and_has_its_measures(server, tmp_path):
    (exif := Image.Exif())[274] = 6
    source = save(np.rot90(fundus()), tmp_path / "a.jpg", exif=exif, dpi=(300, 300), quality=95)
    answer, told = infer_as_slicer(server, RETINA, source, tmp_path)
    shown = SimpleITK.ReadImage(source)
    assert answer.GetSize() == (*shown.GetSize(), 1)
    assert answer.GetSpacing()[:2] == pytest.approx(shown.GetSpacing())
    assert np.mean(SimpleITK.GetArrayFromImage(answer)[0] != np.rot90(numbered(source))) < 0.001
    expected = Segmenter("retina")(source)
    assert told["measures"]["crve_px"] == pytest.approx(expected.measures["crve_px"], rel=0.02)
    assert (told["status"]["vessels"], told["measures"]["eye"]) == ("ok", "left")


def test_slicers_answer_overlays_a_scan_whose_forms_differ_and_has_its_doubts(server, tmp_path):
    scan, _, affine = phantom(spacing=(4, 4, 8))
    image = nibabel.Nifti1Image(scan[..., 14:], affine)
    image.set_qform(affine + np.diag([39], 3), 1, update_affine=False)
    nibabel.save(image, source := tmp_path / "a.nii.gz")
    answer, told = infer_as_slicer(server, LIVER, source, tmp_path)
    assert answer.GetOrigin() == pytest.approx(SimpleITK.ReadImage(source).GetOrigin(), abs=1e-3)
    assert "liver:cut" in told["reasons"]


def test_the_reason_for_a_refusal_reaches_the_client(server, tmp_path):
    scan, _, affine = phantom(spacing=(4, 4, 8))
    source = save(np.where(scan > 60, scan / 4, -1000 + scan / 4), tmp_path / "ct.nii.gz", affine)
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        infer(server, LIVER, source, tmp_path / "answer.nii.gz")
    assert "this is CT, not MRI" in refusal.value.response.text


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
    """The labels are as Slicer submits them, and deliberately unlike the shipped model's masks."""
    scan, liver, affine = phantom(spacing=(4, 4, 8))
    image, label = drawn_fundus(0, 256) if task == "retina" else (scan, liver & (np.arange(30) > 16))
    ending = ".png" if task == "retina" else ".nii.gz"
    source, main = save(image, tmp_path / f"a{ending}", affine), [1, 4, 5] if task == "retina" else [1]
    # Its segments are numbered in the order that they were made in, which here is not the model's.
    segments = [{"name": "tumour", "idx": 2}, {"name": "vessels" if task == "retina" else "liver", "idx": 3}]
    submitted = save(np.uint8(2) * (label.T[..., None] if task == "retina" else label), tmp_path / "l.nii.gz", affine)
    before = np.isin(read(infer(server, bundle, source, tmp_path / f"before{ending}")), main)
    server.put(
        "/datastore/", params={"image": task}, files={"file": (source.name, source.read_bytes())}
    ).raise_for_status()
    files, info = {"label": (submitted.name, submitted.read_bytes())}, {"params": json.dumps({"label_info": segments})}
    server.put("/datastore/label", params={"image": task, "tag": "final"}, files=files, data=info).raise_for_status()
    offered = server.get("/info/").json()["trainers"][bundle.name]["config"]
    request = {name: value[0] if isinstance(value, list) else value for name, value in offered.items()}
    assert "label_values" in request
    request |= {"max_epochs": 1, "val_split": 0, "epoch_length": 20, "tracking": "None"}
    done = server.post(f"/train/{bundle.name}", params={"run_sync": True}, json=request)
    assert done.is_success, (folder / "log").read_text()[-5000:]
    server.delete("/datastore/", params={"id": task}).raise_for_status()
    trained = folder / "app/model" / bundle.name
    old, new = (next(iter(torch.load(root / "models/model.pt").values())) for root in (bundle, trained))
    assert 0 < (old - new).abs().max() < 0.05
    after = read(infer(server, bundle, source, tmp_path / f"after{ending}"))
    expected = (
        numbered(source, bundle=trained)
        if task == "retina"
        else read(ours(task, source, tmp_path / "out", "--bundle", trained))
    )
    assert dice(after, expected) > 0.999
    assert dice(np.isin(after, main), label) > dice(before, label)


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
