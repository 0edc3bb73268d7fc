"""Training one of a bundle's networks leaves a whole bundle."""

import numpy as np
import pytest

from awnet_monai import Segmenter, labelled_photos
from tests.helpers import RETINA, awnet, dice
from tests.samples import TINY_RETINA, drawn_fundus, photo_set, save, toy_photo

ALL = ["vessels", "disc", "fovea", "artery", "vein"]
QUICK = {"patch_size": 32, "widths": [16, 16], "learning_rate": 0.01, "epochs": 1, "diameters": "null", "batch_size": 4}


def two_kinds(seed):
    """The arteries are the strokes that are redder."""
    (photo, artery), (other, vein) = drawn_fundus(seed), drawn_fundus(seed + 100)
    photo = np.minimum(photo, other)
    photo[artery & ~vein, 0] = 200
    return photo, artery, vein


def same(bundle, name):
    return (bundle / f"models/{name}.pt").read_bytes() == (RETINA / f"models/{name}.pt").read_bytes()


def test_arteries_and_veins_are_learnt_from_painted_labels(tmp_path):
    for seed in range(4):
        photo, artery, vein = two_kinds(seed)
        save(photo, tmp_path / f"data/images/{seed}.png")
        save(
            np.dstack([artery & ~vein, artery & vein, vein & ~artery]) * np.uint8(255),
            tmp_path / f"data/labels/{seed}.png",
        )
    (tmp_path / "plain.yaml").write_text("augmentations: [{_target_: awnet_monai.RandPatchd, size: 32, zoom: [1, 1]}]")
    configs = "--config", "artery_vein", "--config", tmp_path / "plain.yaml"
    assert awnet("train", "retina", tmp_path / "data", "-o", tmp_path / "b", *configs, epoch_length=120, **QUICK) == (
        0,
        "",
    )
    assert [same(tmp_path / "b", name) for name in ("model", "landmarks", "artery_vein")] == [True, True, False]
    photo, artery, vein = two_kinds(50)
    result = Segmenter("retina", tmp_path / "b")(photo)
    assert list(result.masks) == ALL
    assert min(dice(result.masks[name], own & result.mask) for name, own in (("artery", artery), ("vein", vein))) > 0.8


def test_the_disc_is_fine_tuned_on_labels_of_it_alone(tmp_path):
    for seed in range(2):
        photo, labels = toy_photo(seed)
        save(photo, tmp_path / f"data/images/{seed}.png")
        save(labels["disc"], tmp_path / f"data/labels/{seed}_disc.png")
    arguments = tmp_path / "data", "-o", tmp_path / "b", "--config", "landmarks", "--finetune"
    assert awnet("train", "retina", *arguments, epochs=1, epoch_length=2) == (0, "")
    assert [same(tmp_path / "b", name) for name in ("model", "landmarks", "artery_vein")] == [True, False, True]
    assert "For the disc and fovea: fine-tuned" in (tmp_path / "b/docs/README.md").read_text()


@pytest.mark.parametrize(("flags", "names"), [(["--finetune"], ALL), ([], ["vessels"])])
def test_new_vessels_keep_the_companions_only_when_fine_tuned(tmp_path, flags, names):
    assert awnet("train", "retina", photo_set(tmp_path / "d"), "-o", tmp_path / "b", *flags, **TINY_RETINA) == (0, "")
    assert Segmenter("retina", tmp_path / "b").model.names == names
    assert ("Hemelings" in (tmp_path / "b/LICENSE").read_text()) == bool(flags)


def test_a_mask_of_the_vessels_is_never_taken_for_a_companions_label(tmp_path):
    save(drawn_fundus(0)[1], photo_set(tmp_path, 1) / "labels/0_fovea.png")
    (case,) = labelled_photos(tmp_path, "all", structures=["disc", "fovea"], part="landmarks")
    assert list(case.labels) == ["fovea"]
