import json

import pytest

from awnet_monai.errors import UsageError
from awnet_monai.io.cases.case import ALL, Case
from awnet_monai.io.cases.datalist import read_datalist
from awnet_monai.io.cases.splits import choose_split


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "é").mkdir()
    (tmp_path / "é/$a.png").touch()
    content = {"Training": [{"Image": "é\\$a.png", "label": "é/$a.png", "labelled": "2020"}], "test": ["b.png"]}
    content |= {"name": "x", "authors": ["A", "B"], "labels": {"0": "background"}, "numTraining": 1}
    (tmp_path / "list.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding, newline="\r\n")
    path, other = tmp_path / "é/$a.png", tmp_path / "b.png"
    other.touch()
    expected = [Case(path, path, labels={ALL: path}, split="train"), Case(other, other, split="test")]
    assert read_datalist(tmp_path / "list.json") == expected


def test_what_a_model_labelled_is_never_drawn_for_validation(tmp_path):
    entries = [{"image": f"{n}.png", "label": f"{n}.png", "model_labelled": n >= 4} for n in range(40)]
    for entry in entries:
        (tmp_path / entry["image"]).touch()
    (tmp_path / "list.json").write_text(json.dumps(entries))
    held_out = choose_split(read_datalist(tmp_path / "list.json"), "validation", 0.5)
    assert [int(case.path.stem) < 4 for case in held_out] == [True, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"training": [],}', "not a valid data list.*line 1"),
        ('{"training": [], "training": []}', "repeated"),
        ('{"cases": []}', "needs a 'training'"),
        ('{"training": [{"label": "a"}]}', "entry 1 of 'training' has no 'image'"),
        ('[{"image": "list.json", "model_labelled": "no"}]', "must be true or false"),
        ('{"test": ["gone.png"]}', "gone.png does not exist"),
        ('{"train": ["a"], "test": ["b"]}', "no section 'train'"),
        ('{"training": ["a"], "val": [{"image": "b"}]}', "no section 'val'"),
        ('{"training": ["a"], "folds": {"1": [{"image": "b"}]}}', "no section 'folds'"),
        ('{"training": ["a", "b", "./a"]}', "a is listed twice"),
        ('{"training": ["a"], "test": ["link"]}', "link is listed under both train and test"),
        ('{"training": [{"image": "a", "lable": "b"}]}', "'lable'; did you mean 'label'"),
        ('[{"image": "a", "label": "b", "model-labeled": true}]', "did you mean 'model_labelled'"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, text, cause):
    for name in "ab":
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to(tmp_path / "a")
    (tmp_path / "list.json").write_text(text)
    with pytest.raises(UsageError, match=f"list.json.*{cause}"):
        read_datalist(tmp_path / "list.json")
