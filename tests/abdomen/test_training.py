import json
import shutil

import nibabel
import numpy as np
import pydicom
import pytest
import torch

from awnet_monai import RandWarpd, Segmenter
from awnet_monai.abdomen.clusters import name_clusters
from awnet_monai.abdomen.growing import Grower
from awnet_monai.abdomen.transfer import carry_mask
from awnet_monai.io.images.volume_files import Volume
from awnet_monai.model.weights import read_model
from scripts.phantom import phantom
from tests.helpers import awnet, dice, read, results
from tests.samples import TINY_LIVER, save, save_series, scan_set, slices, toy_scan


@pytest.fixture
def data(tmp_path):
    return scan_set(tmp_path / "data")


def train(data, bundle, *arguments, **settings):
    reference = ["--reference", data / "images/0.nii.gz", "--reference-label", data / "labels/0.nii.gz"]
    return awnet("train", "liver", data, "-o", bundle, *reference, *arguments, **{**TINY_LIVER, **settings})


def test_clusters_are_named_by_overlap():
    clusters = np.repeat([1, 2, 3, 4, 4, 4, 0, 2], 2)[:, None, None] * np.ones((1, 2, 2), int)
    label = np.zeros(clusters.shape, bool)
    label[2:7] = True
    assert name_clusters(clusters, label) == [2, 3]


def test_a_seed_grows_into_its_organ():
    scan, liver, _ = phantom(spacing=(4, 4, 8))
    seed = liver & (np.arange(len(liver)) > 68)[:, None, None]
    assert dice(seed, liver) < 0.6
    assert dice(Grower()(seed, torch.from_numpy(scan / 800), (4, 4, 8)), liver) > 0.9


def test_a_mask_is_carried_across_contrast_and_breath():
    scan, liver, affine = phantom(spacing=(3, 3, 6))
    moved = nibabel.affines.from_matvec(np.eye(3), [0, -9, 26]) @ affine
    other = Volume(np.where(scan > 60, 1000 - scan, scan), moved)
    assert dice(carry_mask(liver, Volume(scan, affine), other) > 0.5, liver) > 0.97


@pytest.mark.slow
def test_a_tiny_run_finds_the_liver_from_one_label(data, tmp_path):
    settings = {"epochs": 2, "cluster_epochs": 1, "epoch_length": 60, "cluster_count": 8, "learning_rate": 0.02}
    assert train(data, tmp_path / "b", **settings, widths=[8, 8, 16], cluster_learning_rate=0.01) == (0, "")
    scan, liver, affine = phantom(seed=9)
    assert dice(Segmenter("liver", tmp_path / "b")(scan, affine=affine).mask, liver) > 0.85


def test_two_steps_on_real_scans_leave_a_bundle(shared, tmp_path):
    chaos, short = shared / "data/CHAOS/MR", {"epochs": 1, "epoch_length": 2}
    assert awnet("train", "liver", chaos, "-o", tmp_path, "--reference", chaos / "5", **short) == (0, "")
    assert Segmenter("liver", tmp_path)(chaos / "1").doubts


def test_no_label_is_read_but_the_references(data, tmp_path):
    assert train(data, tmp_path / "all") == (0, "")
    for number in (1, 2):
        (data / f"labels/{number}.nii.gz").unlink()
    assert train(data, tmp_path / "one") == (0, "")
    first, second = (torch.load(tmp_path / name / "models/model.pt") for name in ("all", "one"))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_with_no_label_the_user_names_the_clusters(data, tmp_path, capsys):
    shutil.rmtree(data / "labels")
    bundle, command = tmp_path / "b", ["train", "liver", data, "-o", tmp_path / "b"]
    assert awnet(*command, **TINY_LIVER) == (0, "")
    assert "--clusters N,N" in capsys.readouterr().out
    assert [path.name for path in bundle.glob("models/*")] == ["clusters.pt"]
    assert awnet("clusters", data / "images/0.nii.gz", "--bundle", bundle, "-o", tmp_path / "look") == (0, "")
    (row,) = results(tmp_path / "look")
    numbers, liver = read(tmp_path / "look" / row["clusters"]), phantom(0, (4, 4, 8))[1]
    assert (numbers.shape, numbers[0, 0, 0], numbers[liver].min() > 0) == (liver.shape, 0, True)
    assert read(tmp_path / "look" / row["picture"]).std() > 10
    assert awnet(*command, "--clusters", "9", **TINY_LIVER)[0] == 2
    assert awnet(*command, "--clusters", "1,2,3", **TINY_LIVER) == (0, "")
    assert "Resuming after epoch 1" in capsys.readouterr().err
    assert read_model(bundle / "models/clusters.pt", "liver").declaration.main.channels == (0, 1, 2)


def test_the_method_as_written_has_no_second_stage(data, tmp_path):
    assert train(data, tmp_path / "b", "--config", "paper", epoch_length=1) == (0, "")
    saved = read_model(tmp_path / "b/models/model.pt", "liver")
    assert (saved.arguments["reconstruction"], saved.arguments["out_channels"]) == (True, 4)
    assert (saved.declaration.as_written, saved.declaration.preparation.body_only) == (True, False)
    assert awnet("evaluate", "liver", data, "-o", tmp_path / "out", "--bundle", tmp_path / "b") == (0, "")


@pytest.mark.parametrize(("labelled", "refined"), [(1, 2), (3, 0)])
def test_with_a_few_labels_only_the_rest_are_refined(data, tmp_path, labelled, refined):
    assert train(data, tmp_path / "b", "--config", "few_labels", labelled=labelled) == (0, "")
    assert f"{labelled} with their own labels" in (tmp_path / "b/docs/README.md").read_text()
    assert len(list(tmp_path.glob("b/training/masks-*/*"))) == refined


@pytest.fixture(scope="module")
def chaos(tmp_path_factory):
    """Two subjects in the CHAOS layout, each in all three sequences, with a liver (63) and a spleen (252)."""
    root = tmp_path_factory.mktemp("chaos")
    for subject in (1, 2):
        scan, labels, affine = toy_scan(subject)
        series = {"T1DUAL/DICOM_anon/InPhase": scan, "T1DUAL/DICOM_anon/OutPhase": scan**0.9}
        for number, (name, array) in enumerate({**series, "T2SPIR/DICOM_anon": scan**1.1}.items()):
            save_series(slices(array, affine, SeriesInstanceUID=f"1.{subject}.{number}"), root / f"{subject}/{name}")
            for k in range(scan.shape[2]):
                save(np.uint8([0, 63, 252, 126])[labels[..., k].T], root / f"{subject}/{name[:6]}/Ground/{k}.png")
    return root


@pytest.mark.parametrize(
    ("overlay", "clustered", "trained"),
    [(None, 2, 6), ("opposed_phase", 2, 4), ("t2_spir", 2, 4), ("mixed", 6, 6), ("crf_in_training", 2, 6)],
)
def test_each_overlay_trains_on_its_own_scans_and_their_companions(chaos, tmp_path, overlay, clustered, trained):
    options = {**TINY_LIVER, "epoch_length": 1, "clusters": [1, 2, 3, 4], "spacing": [[8, 8], [8, 8], [10, 10]]}
    assert awnet("train", "liver", chaos, "-o", tmp_path, *(["--config", overlay] * bool(overlay)), **options) == (
        0,
        "",
    )
    seen = [read_model(tmp_path / f"models/{name}.pt", "liver").declaration.history for name in ("clusters", "model")]
    assert [len(history.trained) for history in seen] == [clustered, trained]


@pytest.mark.parametrize("setting", [{"structures": "spleen"}, {"label_values": 252}])
def test_a_bundle_trained_for_the_spleen_says_spleen_everywhere(chaos, tmp_path, setting):
    bundle, out = tmp_path / "b", tmp_path / "out"
    options = {
        **TINY_LIVER,
        "epoch_length": 60,
        "learning_rate": 0.03,
        "spacing": [[8, 8], [8, 8], [10, 10]],
        **setting,
    }
    assert awnet("train", "liver", chaos, "-o", bundle, "--config", "few_labels", **options) == (0, "")
    options = {"split": "train", "format": "dicom-seg"}
    assert awnet("evaluate", "liver", chaos, "-o", out, "--bundle", bundle, "--report", **options) == (0, "")
    row = results(out)[0]
    assert float(row["dice"]) > 0.5
    (segment,) = pydicom.dcmread(out / row["mask"]).SegmentSequence
    assert (segment.SegmentLabel, segment.SegmentedPropertyTypeCodeSequence[0].CodeValue) == ("Spleen", "78961009")
    metadata = json.loads((bundle / "configs/metadata.json").read_text())
    del metadata["references"]
    for text in (str(metadata), (out / "report.html").read_text(), (out / "results.csv").read_text()):
        assert ("spleen" in text.lower(), "liver" in text.lower()) == (True, False)
    assert "spleen" in (bundle / "docs/README.md").read_text().splitlines()[0]


def test_label_values_win_over_the_layouts_own(chaos, tmp_path):
    for name, settings in {"liver": {}, "spleen": {"label_values": 252}}.items():
        assert awnet("evaluate", "liver", chaos, "-o", tmp_path / name, split="all", **settings) == (0, "")
    assert float(results(tmp_path / "liver")[0]["dice"]) > 0.7
    assert float(results(tmp_path / "spleen")[0]["dice"]) < 0.1


def test_a_warp_moves_the_label_with_the_image():
    label = torch.from_numpy(phantom(spacing=(8, 8, 10))[1]).float()[None]
    warp = RandWarpd([32, 32, 16]).set_random_state(0)
    for _ in range(5):
        sample = warp({"image": label, "label": torch.cat([label, label * torch.nan])})
        assert 0 < sample["image"].sum() != label.sum()
        torch.testing.assert_close(sample["label"][:1], sample["image"])
        assert sample["label"][1][sample["image"][0] > 0].isnan().all()
