import shutil

import nibabel
import numpy as np
import pytest
import torch
from monai.transforms import Compose

from awnet_monai import OrganMaskd, PrepareVolumed, ReadVolumed, Segmenter, read_description
from awnet_monai.io.volume_files import Volume
from awnet_monai.liver.discovery import name_clusters
from awnet_monai.liver.growing import Grower
from awnet_monai.liver.transfer import carry_mask
from scripts.phantom import phantom
from tests.helpers import awnet, dice, read, results
from tests.samples import TINY_LIVER, scan_set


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
    data = Compose([ReadVolumed(), PrepareVolumed([None] * 3)])({"image": other})
    organ = carry_mask(liver, Volume(scan, affine), data)
    assert dice(OrganMaskd()({**data, "pred": torch.stack([1 - organ, organ])})["mask"], liver) > 0.97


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
    with pytest.raises(SystemExit, match="0"):
        awnet(*command, **TINY_LIVER)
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
    assert read_description(bundle / "models/clusters.pt", "AttentionWNet3D")["settings"]["clusters"] == [1, 2, 3]


def test_the_method_as_written_has_no_second_stage(data, tmp_path):
    assert train(data, tmp_path / "b", "--config", "paper", epoch_length=1) == (0, "")
    saved = read_description(tmp_path / "b/models/model.pt", "AttentionWNet3D")
    assert (saved["arguments"]["reconstruction"], saved["settings"]["body_only"]) == (True, False)
    steps = [type(step).__name__ for step in Segmenter("liver", tmp_path / "b").pipeline.postprocessing.transforms]
    assert steps[:3] == ["DenseCRFd", "MergeClustersd", "AssessOrgand"]
    assert awnet("evaluate", "liver", data, "-o", tmp_path / "out", "--bundle", tmp_path / "b") == (0, "")


@pytest.mark.parametrize(("labelled", "refined"), [(1, 2), (3, 0)])
def test_with_a_few_labels_only_the_rest_are_refined(data, tmp_path, labelled, refined):
    assert train(data, tmp_path / "b", "--config", "few_labels", labelled=labelled) == (0, "")
    assert len(list(tmp_path.glob("b/training/masks-*/*"))) == refined
