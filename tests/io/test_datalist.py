import json

import pytest

from awnet_monai.errors import InputError
from awnet_monai.io.datalist import read_datalist


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "é").mkdir()
    (tmp_path / "é/$a.png").touch()
    content = {"Training": [{"Image": "é\\$a.png", "label": "é/$a.png"}], "test": ["é/$a.png"], "name": "x"}
    (tmp_path / "list.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding, newline="\r\n")
    path = tmp_path / "é/$a.png"
    expected = [{"image": path, "label": path, "split": "train"}, {"image": path, "split": "test"}]
    assert read_datalist(tmp_path / "list.json") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"training": [],}', "not a valid data list.*line 1"),
        ('{"training": [], "training": []}', "repeated"),
        ('{"cases": []}', "needs a 'training'"),
        ('{"training": [{"label": "a"}]}', "entry 1 of 'training' has no 'image'"),
        ('{"test": ["gone.png"]}', "gone.png does not exist"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "list.json").write_text(text)
    with pytest.raises(InputError, match=f"list.json.*{cause}"):
        read_datalist(tmp_path / "list.json")
