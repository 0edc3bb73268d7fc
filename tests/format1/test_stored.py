"""What users stored with format 1 opens whole."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from awnet_monai import Segmenter
from awnet_monai.bundle.config_files import read_yaml
from awnet_monai.bundle.location import Bundle
from tests.format1.make import EXACT, LIVER, RETINA
from tests.helpers import awnet, dice, monai_run, read, results
from tests.samples import save

pytestmark = pytest.mark.usefixtures("stored")

# With the field of view that format 1 found in that photo, which is within a pixel of today's.
SETTINGS = {"retina": {**EXACT, "fov": Path(__file__).with_name("field.png")}, "liver": EXACT}
IMAGES = {"retina": "photo.png", "liver": "scans/images/1.nii.gz"}


def content(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_as_before(name, out):
    (old,), (new,) = results(Path("expected") / name), results(Path(out))
    assert dice(read(f"expected/{name}/{old['mask']}"), read(f"{out}/{new['mask']}")) > 0.9995
    # Those whose method has not changed since.
    measures = old.keys() & {"confidence", "vessel_density", "volume_ml"}
    assert [float(new[key] or 0) for key in measures] == pytest.approx(
        [float(old[key] or 0) for key in measures], 0.002
    )
    assert new["status"] == old["status"]


@pytest.mark.parametrize("name", ["retina", "retina_paper", "retina_edited", "liver", "liver_paper", "liver_edited"])
def test_a_bundle_gives_its_own_masks_before_and_after_its_upgrade(name):
    task, before = name.partition("_")[0], content(name)
    assert awnet("segment", task, IMAGES[task], "-o", "as_it_is", "--bundle", name, **SETTINGS[task]) == (0, "")
    assert_as_before(name, "as_it_is")
    mask = Segmenter(task, name, **EXACT)(IMAGES[task], fov=SETTINGS[task].get("fov")).mask
    assert dice(mask, read(Path("as_it_is") / results(Path("as_it_is"))[0]["mask"])) == 1
    assert content(name) == before

    assert awnet("upgrade", name) == awnet("upgrade", name) == (0, "")
    assert Bundle.at(name).format == 2
    kept = {path: old for path, old in before.items() if path.parts[0] in ("configs", "models")}
    assert content(f"{name}/backup-format-1") == kept
    assert awnet("segment", task, IMAGES[task], "-o", "upgraded", "--bundle", name, **SETTINGS[task]) == (0, "")
    assert_as_before(name, "upgraded")


def test_edits_are_carried_or_named(capsys):
    for name in ("retina_edited", "liver_edited"):
        assert awnet("upgrade", name) == (0, "")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("inference.yaml: your edits to postprocessing do not fit today's config, and are not applied")
    retina, liver = (read_yaml(Path(f"{name}_edited/configs/train.yaml")) for name in ("retina", "liver"))
    assert (retina["epochs"], retina["augmentations"][1]["prob"], len(liver["refinement"])) == (7, 0.5, 1)
    formats = json.loads(Path("liver_edited/configs/metadata.json").read_text())["network_data_format"]
    assert formats["outputs"]["pred"]["channel_def"] == {"0": "background", "1": "spleen"}
    short = {**LIVER, "epoch_length": 1, "clusters": [1, 2, 3, 4, 5, 6], "features": "null"}
    assert awnet("train", "liver", "scans", "-o", "new", "--bundle", "liver_edited", **short) == (0, "")


@pytest.mark.slow
def test_monai_bundle_run_names_the_upgrade_and_then_runs():
    words = [
        "--dataset_dir",
        "photo.png",
        "--output_dir",
        "out",
        "--precision",
        "float32",
        "--fov",
        SETTINGS["retina"]["fov"],
    ]
    assert "`awnet upgrade" in monai_run(Path("retina_edited"), "inference", *words, status=2).stderr.splitlines()[-1]
    awnet("upgrade", "retina_edited")
    monai_run(Path("retina_edited"), "inference", *words)
    assert_as_before("retina_edited", "out")


def test_unnamed_clusters_are_shown_and_then_named(capsys):
    expected = read("expected/liver_clusters/1_clusters.nii.gz")
    assert awnet("clusters", IMAGES["liver"], "-o", "before", "--bundle", "liver_clusters", **EXACT) == (0, "")
    assert awnet(
        "train", "liver", "scans", "-o", "liver_clusters", "--clusters", "2", **LIVER, **EXACT, background=0
    ) == (0, "")
    assert "clustering" not in capsys.readouterr().err
    assert awnet("clusters", IMAGES["liver"], "-o", "after", "--bundle", "liver_clusters", **EXACT) == (0, "")
    assert min(np.mean(read(f"{out}/1_clusters.nii.gz") == expected) for out in ("before", "after")) > 0.9995
    assert (
        dice(Segmenter("liver", "liver_clusters", **EXACT)(IMAGES["liver"]).mask, read("expected/liver/1_mask.nii.gz"))
        > 0.75
    )


# What today's retina config needs to be format 1's recipe again.
ITS_RECIPE = {"optimizer": "adamw", "weight_decay": 0.02, "diameters": "null", **RETINA, **EXACT}
ITS_RECIPE |= {"halved": False, "share_weights": True, "batch_size": 4}


def test_a_checkpoint_resumes_to_the_same_weights(capsys):
    loss = read_yaml(Path("retina/configs/train.yaml"))["loss"]
    assert awnet("train", "retina", "photos", "-o", "retina_interrupted", **ITS_RECIPE, loss=loss) == (0, "")
    assert "Resuming after epoch 1" in capsys.readouterr().err
    resumed, whole = (torch.load(f"{name}/models/model.pt")["head.weight"] for name in ("retina_interrupted", "retina"))
    torch.testing.assert_close(resumed, whole, atol=0.02, rtol=0)


@pytest.mark.parametrize("change", [{"learning_rate": 0.02}, {"widths": [4, 8]}, {"optimizer": "muon"}, "data"])
def test_the_checkpoint_of_another_recipe_is_kept(capsys, change):
    old = Path("retina_interrupted/training/checkpoint.pt").read_bytes()
    if change == "data":
        Path("photos/labels/0.png").touch()
    settings = {**ITS_RECIPE, **({} if change == "data" else change)}
    assert awnet("train", "retina", "photos", "-o", "retina_interrupted", **settings) == (0, "")
    assert "Starting afresh" in capsys.readouterr().err
    assert [path.read_bytes() for path in Path("retina_interrupted").rglob("checkpoint.replaced-*")] == [old]


def test_fine_tuning_an_old_bundle_makes_a_new_one_that_owns_up_to_its_past(capsys):
    assert awnet(
        "train", "retina", "photos", "-o", "new", "--bundle", "retina_edited", "--finetune", epoch_length=1
    ) == (0, "")
    assert (Bundle.at("new").format, read_yaml(Path("new/configs/train.yaml"))["epochs"]) == (2, 7)
    assert awnet("evaluate", "retina", "photos", "-o", "out", "--bundle", "retina") == (0, "")
    assert "do not record all their training images" in capsys.readouterr().out


def test_an_output_folder_opens_whole_and_no_mask_is_assumed_unedited():
    study, command = Path("study"), ["segment", "retina", "Smith_John/cohort", "-o", "study"]
    lines = (study / "results.csv").read_text().splitlines()
    (study / "results.csv").write_text("".join(f"{line},{note}\n" for line, note in zip(lines, "nABC", strict=True)))
    mask = read(study / "0_mask.png").copy()
    mask[140, 150] ^= 255
    mine = save(mask, study / "0_mask.png").read_bytes()
    save(Segmenter("retina", **EXACT)("Smith_John/cohort/1.jpg").mask, study / "1_mask.png")  # as this processor has it

    assert awnet("segment", "retina", "photo.png", "-o", study) == (0, "")
    rows = {row["input"]: (row["n"], row["status"], row["edited"]) for row in results(study)}
    assert [rows[name] for name in ("0.jpg", "broken.png")] == [("A", "ok", "unknown"), ("C", "failed", "")]
    for settings in (EXACT, {"threshold": 0.3}):
        assert awnet(*command, **settings)[0] == 1
        assert [(row["n"], row["edited"]) for row in results(study)] == [("A", "true"), ("B", ""), ("C", ""), ("", "")]
    assert (study / "0_mask.png").read_bytes() == mine
    assert not any(b"Smith" in text for text in content(study).values())
