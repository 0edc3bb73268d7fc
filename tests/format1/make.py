"""Make stored.tar.xz: what users of format 1 have on disk, with the masks that their release gave.

Run it from a checkout of commit 0a3960f, whose code it imports:  PYTHONPATH=. python PATH/TO/make.py
"""

import contextlib
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import awnet_monai
from scripts.phantom import phantom
from tests.helpers import awnet
from tests.samples import drawn_fundus, fundus, photo_set, save

RETINA = {"epochs": 2, "epoch_length": 40, "patch_size": 32, "widths": [8, 8], "learning_rate": 0.01}
LIVER = {"epochs": 1, "epoch_length": 40, "widths": [4, 8], "cluster_widths": [4, 8], "cluster_count": 6}
LIVER |= {"learning_rate": 0.02, "cluster_learning_rate": 0.01}
EXACT = {"precision": "float32"}
REFERENCE = ["--reference", "scans/images/0.nii.gz", "--reference-label", "scans/labels/0.nii.gz"]


def succeed(*arguments, **settings):
    assert awnet(*arguments, **settings, **EXACT) == (0, "")


def edit(path, *changes):
    text = Path(path).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    Path(path).write_text(text)


def make():
    photo_set(Path("photos"))
    for number in range(2):
        scan, liver, affine = phantom(number, (6, 6, 10))
        save((scan / 40).round().astype(np.uint8), Path(f"scans/images/{number}.nii.gz"), affine)
        save(liver, Path(f"scans/labels/{number}.nii.gz"), affine)
    save(drawn_fundus(9)[0], Path("photo.png"))

    succeed("train", "retina", "photos", "-o", "retina", diameters="null", **RETINA)
    paper = {"epochs": 1, "epoch_length": 300, "batch_size": 4, "widths": [8, 8], "dropout": 0}
    succeed("train", "retina", "photos", "-o", "retina_paper", "--config", "paper", **paper)
    succeed("train", "liver", "scans", "-o", "liver", *REFERENCE, **LIVER)
    succeed("train", "liver", "scans", "-o", "liver_paper", *REFERENCE, "--config", "paper", **LIVER)
    with contextlib.suppress(SystemExit):
        succeed("train", "liver", "scans", "-o", "liver_clusters", **LIVER)

    shutil.copytree("retina", "retina_edited", ignore=shutil.ignore_patterns("training"))
    edit("retina_edited/configs/inference.yaml", ("threshold: $@fitted['threshold']", "threshold: 0.2"))
    edit("retina_edited/configs/train.yaml", ("epochs: 180", "epochs: 7"), ("prob: 0.25", "prob: 0.5"))
    shutil.copytree("liver", "liver_edited", ignore=shutil.ignore_patterns("training"))
    edit(
        "liver_edited/configs/inference.yaml",
        ("crf: true", "crf: false"),
        ("segment: Liver", "segment: Spleen"),
        ("[600, 4500]", "[50, 900]"),
        ("least_body_mm: 210", "least_body_mm: 100"),
    )
    edit("liver_edited/configs/train.yaml", ("awnet_monai.GrowOrgand", "awnet_monai.GrowOrgand\n    neck_mm: 6"))

    for name in ("retina", "retina_paper", "retina_edited"):
        succeed("segment", "retina", "photo.png", "-o", f"expected/{name}", "--bundle", name)
    for name in ("liver", "liver_paper", "liver_edited"):
        succeed("segment", "liver", "scans/images/1.nii.gz", "-o", f"expected/{name}", "--bundle", name)
    succeed("clusters", "scans/images/1.nii.gz", "-o", "expected/liver_clusters", "--bundle", "liver_clusters")
    Path("expected/liver_clusters/1_clusters.png").unlink()
    succeed("segment", "liver", "scans/images/1.nii.gz", "-o", "expected/shipped_liver")

    # A study's folder, with one case that failed.
    for number in range(2):
        save(np.rot90(fundus(300, 280), number), Path(f"Smith_John/cohort/{number}.jpg"), quality=92)
    Path("Smith_John/cohort/broken.png").write_text("no picture")
    assert awnet("segment", "retina", "Smith_John/cohort", "-o", "study", "--report", **EXACT)[0] == 1

    # The first training, stopped after its first epoch.
    end = awnet_monai.Trainer._end_epoch

    def stop(trainer):
        end(trainer)
        raise awnet_monai.AwnetError

    awnet_monai.Trainer._end_epoch = stop
    awnet("train", "retina", "photos", "-o", "retina_interrupted", diameters="null", **RETINA, **EXACT)
    for logs in list(Path().glob("*/training/logs")):
        shutil.rmtree(logs)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name("stored.tar.xz")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:xz") as tar:
        os.chdir(folder)
        make()
        for name in sorted(os.listdir()):
            tar.add(name, filter=anonymous)
