import json

import pytest

from awnet_monai import labelled_photos
from awnet_monai.errors import InputError

LAYOUTS = {
    "CHASE-DB1": ("Image_03L.jpg", "Image_03L_1stHO.png", None, "Image_03L_2ndHO.png"),
    "HRF": ("images/03_dr.JPG", "manual1/03_dr.tif", "mask/03_dr_mask.tif", "manual1/03_g.tif"),
    "DRIVE": (
        "t/images/21_training.tif",
        "t/1st_manual/21_manual1.gif",
        "t/mask/21_training_mask.gif",
        "t/2/21_manual2.gif",
    ),
    "STARE": ("stare-images/im0001.ppm.gz", "labels-ah/im0001.ah.ppm.gz", None, "labels-vk/im0001.vk.ppm.gz"),
    "plain": ("images/p1/a.jpg", "labels/p1/A_mask.png", "fov/p1/a.png", "labels/a.png"),
}


def touch(folder, *names):
    for name in filter(None, names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_pair_by_name(tmp_path, layout):
    touch(tmp_path / "set", *LAYOUTS[layout])
    (case,) = labelled_photos(tmp_path, "train")
    expected = [name and tmp_path / "set" / name for name in LAYOUTS[layout][:3]]
    assert [case.image, *case.labels.values(), case.fov] == expected


def test_splits_hold_out_whole_photos(tmp_path):
    touch(
        tmp_path, *(f"Image_{n:02}{eye}{end}" for n in range(1, 15) for eye in "LR" for end in (".jpg", "_1stHO.png"))
    )
    train, validation, test = (
        {case.input for case in labelled_photos(tmp_path, split, 0.1)} for split in ("train", "validation", "test")
    )
    assert (len(train), len(validation), len(train | validation | test)) == (18, 2, 28)
    assert test == {f"Image_{number}{eye}.jpg" for number in (11, 12, 13, 14) for eye in "LR"}


def test_a_data_list_keeps_its_own_splits(tmp_path):
    touch(tmp_path, "a.png", "b.png", "l.png")
    sections = {
        "training": [{"image": "a.png", "label": "l.png"}],
        "validation": [{"image": "b.png", "label": "l.png"}],
    }
    (tmp_path / "list.json").write_text(json.dumps(sections))
    found = [labelled_photos(tmp_path / "list.json", split, 0.5) for split in ("train", "validation")]
    assert [[case.input for case in cases] for cases in found] == [["a.png"], ["b.png"]]


def test_a_missing_label_is_named(tmp_path):
    touch(tmp_path, "images/a.png", "images/b.png", "labels/a.png", "labels/c.png")
    with pytest.raises(InputError, match=r"b.png has no label"):
        labelled_photos(tmp_path, "train")
