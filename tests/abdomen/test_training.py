import json
import os
import re
import shutil

import nibabel
import numpy as np
import pydicom
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from awnet_monai import AttentionWNet3D, Describer, RandWarpd, Segmenter, load_network, save_model
from awnet_monai.abdomen.clusters import name_clusters
from awnet_monai.abdomen.transfer import carry_mask
from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from awnet_monai.inference.transforms import confidence_of
from awnet_monai.io.images.volume import Volume
from awnet_monai.model.weights import read_model
from scripts.phantom import phantom
from tests.helpers import ENV, LIVER, awnet, dice, read, results, run
from tests.samples import TINY_LIVER, save, save_series, scan_set, slices, toy_scan

CLUSTERS = LIVER / "models/clusters.pt"
LEARNS = {"epoch_length": 50, "learning_rate": 0.04, "widths": [8, 8], "spacing": [[8, 8], [8, 8], [10, 10]]}


@pytest.fixture
def data(tmp_path):
    return scan_set(tmp_path / "data")


def train(data, bundle, *arguments, **settings):
    reference = ["--reference", data / "images/0.nii.gz", "--reference-label", data / "labels/0.nii.gz"]
    return awnet("train", "liver", data, "-o", bundle, *reference, *arguments, **{**TINY_LIVER, **settings})


def test_clusters_are_named_by_overlap():
    clusters = np.repeat([1, 2, 3, 4, 4, 4, 0, 2], 2)[:, None, None] * np.ones((1, 2, 2), int)
    labels = np.zeros((2, *clusters.shape), bool)
    labels[0, 2:7] = labels[1, 7:12] = True
    assert name_clusters([clusters], [labels]) == [[2, 3], [4]]


def test_a_mask_is_carried_across_contrast_and_breath():
    scan, liver, affine = phantom(spacing=(3, 3, 6))
    moved = nibabel.affines.from_matvec(np.eye(3), [0, -9, 26]) @ affine
    other = Volume(np.where(scan > 60, 1000 - scan, scan), moved)
    assert dice(carry_mask(liver, Volume(scan, affine), other) > 0.5, liver) > 0.97


def score(bundle):
    scan, liver, affine = phantom(seed=9, spacing=(4, 4, 8))
    return dice(Segmenter("liver", bundle)(scan, affine=affine).mask, liver)


@pytest.mark.slow
def test_a_tiny_run_finds_the_liver_with_no_label_to_learn_from(data, features, tmp_path, capsys):
    settings = {"cluster_count": 24, "cluster_widths": [16, 16], "cluster_spacing": LEARNS["spacing"], **LEARNS}
    settings |= {"features": features, "least_match": 0.6, "cluster_learning_rate": 0.04, "epoch_length": 130}
    settings |= {"invented": 0}  # so small a network cannot learn every contrast
    assert train(data, tmp_path / "b", **settings) == (0, "")
    told = re.findall(r"Dice of (.*) with the reference's label: liver (?:0\.[6-9]|1)", capsys.readouterr().err)
    assert told == ["the named clusters", "the refined clusters", "the draft's masks"]
    assert score(tmp_path / "b") > 0.85
    assert "0 with their own labels, and 3 model-labelled" in (tmp_path / "b/docs/README.md").read_text()


def test_training_stops_if_the_clusters_miss_the_reference(data, tmp_path):
    status, message = train(data, tmp_path / "b", least_match=0.9)
    assert (status, "the named clusters miss the reference's liver (Dice 0." in message) == (1, True)
    assert not (tmp_path / "b/models/model.pt").exists()


def test_one_label_is_carried_to_the_other_scans(data, features, tmp_path):
    assert train(data, tmp_path / "b", "--config", "one_label", features=features) == (0, "")
    masks = sorted(tmp_path.glob("b/training/masks-*/*_liver.nii.gz"), key=os.path.getmtime)  # the draft's come later
    assert min(dice(read(masks[at]), read(data / f"labels/{at + 1}.nii.gz")) for at in (0, 1)) > 0.8
    assert "1 with their own labels, and 2 model-labelled" in (tmp_path / "b/docs/README.md").read_text()
    assert not (tmp_path / "b/models/clusters.pt").exists()


@pytest.mark.parametrize("flags", [[], ["--config", "one_label"]], ids=["no label", "one"])
def test_it_resumes_on_a_processor_that_rounds_otherwise(data, features, tmp_path, monkeypatch, capsys, flags):
    assert train(data, tmp_path / "b", *flags, features=features, epoch_length=1) == (0, "")
    real, masks = Describer.__call__, sorted(tmp_path.glob("b/training/masks-*"))
    monkeypatch.setattr(Describer, "__call__", lambda *arguments: real(*arguments).bfloat16().float())
    monkeypatch.setattr("awnet_monai.abdomen.clusters.name_clusters", lambda *_: [[1, 2, 3, 4]])
    assert train(data, tmp_path / "b", *flags, features=features, epoch_length=1) == (0, "")
    told = capsys.readouterr().err
    assert ("Resuming" in told, "afresh" in told) == (True, False)
    assert sorted(tmp_path.glob("b/training/masks-*")) == masks


@pytest.mark.slow
def test_offline_the_error_says_how_to_go_on(data, tmp_path):
    env = {**ENV, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "nothing")}
    message = run(
        "awnet", "train", "liver", data, "-o", tmp_path / "b", "--epochs", 1, status=1, env=env
    ).stderr.splitlines()[-1]
    assert "hf download facebook/dinov2-small" in message
    assert "set features to null" in message


def test_fine_tuning_needs_no_label(data, tmp_path):
    short = {"epochs": 1, "epoch_length": 2}
    assert awnet("train", "liver", data / "images", "-o", tmp_path / "b", "--finetune", **short) == (0, "")
    saved = read_model(tmp_path / "b/models/model.pt", "liver").declaration
    assert (len(saved.names), "0 with their own labels, and 3 model-labelled" in saved.history.steps[-1]) == (4, True)
    assert score(tmp_path / "b") > 0.85
    # It learns the masks that the user would have got, and neither a draft's nor those before the CRF.
    (masks,) = tmp_path.glob("b/training/masks-*/001_*_liver.nii.gz")
    mended, raw = (Segmenter("liver", crf=crf)(min((data / "images").iterdir())).mask for crf in (True, False))
    assert np.sum((read(masks) > 0) != mended) < np.sum((read(masks) > 0) != raw) / 10


def test_fine_tuning_judges_masks_by_the_networks_confidence_and_not_the_crfs(data, tmp_path):
    scan = data / "images/0.nii.gz"
    raw, mended = (Segmenter("liver", crf=crf)(scan) for crf in (False, True))
    own, crfs = ([confidence_of(r.probabilities[name], r.masks[name]) for name in r.masks] for r in (raw, mended))
    assert max(own) + 0.01 < max(crfs)
    settings = {"epochs": 1, "epoch_length": 1, "least_confidence": (max(own) + max(crfs)) / 2}
    status, message = awnet("train", "liver", scan, "-o", tmp_path / "b", "--finetune", **settings)
    assert (status, "no organ was found with confidence" in message) == (1, True)


def test_an_organ_with_no_cluster_is_named_in_the_error_and_the_others_still_run(data, tmp_path):
    network, model = load_network(AttentionWNet3D, CLUSTERS), read_model(CLUSTERS, "liver").declaration
    clusters = {s.name: [at + 1 for at in s.channels] for s in model.structures} | {"spleen": []}
    save_model(network, weights := tmp_path / "model.pt", model.revised(clusters=clusters))
    command = "segment", "liver", data / "images/0.nii.gz", "-o", tmp_path / "out"
    assert "not named yet for spleen;" in awnet(*command, weights=weights)[1]
    assert awnet(*command, weights=weights, structures="liver") == (0, "")


def test_the_organs_overlay_declares_the_shipped_four(tmp_path):
    model = open_config(find_bundle("liver"), "train", ["organs"], {"output_dir": tmp_path}).get_parsed_content("model")
    assert model.names == ["liver", "right_kidney", "left_kidney", "spleen"]


def test_fine_tuning_keeps_a_known_organ_on_its_channel(tmp_path):
    settings = {"structures": ["spleen", "pancreas"], "output_dir": tmp_path}
    model = open_config(find_bundle("liver"), "train", (), {"finetune": True, **settings}).get_parsed_content("model")
    assert [structure.channels for structure in model.structures] == [(4,), (1,)]


def test_no_label_is_read_but_the_references(data, tmp_path):
    for number in (1, 2):
        (data / f"labels/{number}.nii.gz").write_text("reading this would stop the training")
    assert train(data, tmp_path / "b") == (0, "")
    assert train(data, tmp_path / "c", "--config", "few_labels")[0] == 1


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
    seen = read_model(bundle / "models/clusters.pt", "liver").state
    assert awnet(*command, "--clusters", "1,2,3", **TINY_LIVER, seed=1) == (0, "")
    torch.testing.assert_close(read_model(bundle / "models/clusters.pt", "liver").state, seen)
    assert "clustering" not in capsys.readouterr().err
    assert read_model(bundle / "models/clusters.pt", "liver").declaration.main.channels == (0, 1, 2)


def test_the_method_as_written_has_no_second_stage(data, tmp_path):
    assert train(data, tmp_path / "b", "--config", "paper", epoch_length=1) == (0, "")
    saved = read_model(tmp_path / "b/models/model.pt", "liver")
    assert (saved.arguments["reconstruction"], saved.arguments["out_channels"]) == (True, 4)
    assert (saved.declaration.as_written, saved.declaration.preparation.body_only) == (True, False)
    assert awnet("evaluate", "liver", data, "-o", tmp_path / "out", "--bundle", tmp_path / "b") == (0, "")


@pytest.mark.parametrize(("labelled", "refined"), [(1, 2), (3, 0)])
def test_with_a_few_labels_only_the_rest_are_refined(data, tmp_path, labelled, refined):
    assert train(data, tmp_path / "b", "--config", "few_labels", labelled=labelled, **LEARNS) == (0, "")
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


def test_a_missing_mask_is_made_again_and_the_others_of_its_subject_are_left(chaos, tmp_path):
    options = {**TINY_LIVER, "epoch_length": 1, "clusters": [1, 2, 3, 4], "spacing": [[8, 8], [8, 8], [10, 10]]}
    assert awnet("train", "liver", chaos, "-o", tmp_path, **options) == (0, "")
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("training/masks-*/*")}
    (lost := min(written, key=written.get)).unlink()
    assert awnet("train", "liver", chaos, "-o", tmp_path, **options) == (0, "")
    assert [path for path, time in written.items() if path.stat().st_mtime_ns != time] == [lost]


def test_the_supervised_overlay_reads_every_label_in_every_sequence(chaos, tmp_path):
    assert awnet("train", "liver", chaos, "-o", tmp_path, "--config", "supervised", **TINY_LIVER) == (0, "")
    assert "6 images (CHAOS): 6 with their own labels." in (tmp_path / "docs/README.md").read_text()


def test_with_clusters_only_the_named_wnet_is_the_model(data, tmp_path):
    assert train(data, tmp_path / "b", "--config", "clusters_only") == (0, "")
    model, clusters = (read_model(tmp_path / f"b/models/{name}.pt", "liver") for name in ("model", "clusters"))
    torch.testing.assert_close(model.state, clusters.state)
    assert (model.declaration, model.arguments["reconstruction"]) == (clusters.declaration, True)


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


@given(seed=st.integers(0, 999))
def test_a_warp_keeps_a_coarser_grid_in_step(seed):
    """Each voxel holds its own place, which any linear interpolation keeps."""

    def places(*size):
        return torch.stack(torch.meshgrid(*((torch.arange(n) + 0.5) / n for n in size), indexing="ij"))

    warp = RandWarpd([24, 16, 16], keys=["image", "features"], slice_mm=[5, 9], whole_slices=0.5, partial=0.5)
    data = {"image": torch.cat([places(30, 24, 20), torch.ones(1, 30, 24, 20)]), "features": places(15, 12, 20)}
    sample = warp.set_random_state(seed)({**data, "spacing": torch.tensor([4, 4, 7])})
    fine = sample["image"]
    inner = (fine[3] > 0.9999) & ((fine[:3] - 0.5).abs() < 0.45).all(0)
    assert inner.any()
    torch.testing.assert_close(sample["features"][:, inner], fine[:3, inner], atol=1e-3, rtol=0)
