import json

import pytest

from tests.helpers import awnet, read, results
from tests.samples import save


@pytest.mark.slow
def test_segment_correct_fine_tune_and_segment_again(shared, tmp_path):
    chase, out, eyes = shared / "data/CHASE_DB1", tmp_path / "out", ["11L", "11R", "12L"]
    (tmp_path / "in").mkdir()
    for eye in eyes:
        (tmp_path / f"in/{eye}.jpg").symlink_to(chase / f"Image_{eye}.jpg")
    assert awnet("segment", "retina", tmp_path / "in", "-o", out) == (0, "")
    for eye in eyes[:2]:
        save(read(chase / f"Image_{eye}_1stHO.png"), out / f"{eye}_mask.png")
    before = [(out / f"{eye}_mask.png").read_bytes() for eye in eyes]
    cases = [{"image": f"in/{eye}.jpg", "label": f"out/{eye}_mask.png"} for eye in eyes[:2]]
    (tmp_path / "list.json").write_text(json.dumps(cases))
    short = {"epochs": 1, "epoch_length": 10}
    assert awnet("train", "retina", tmp_path / "list.json", "-o", tmp_path / "b", "--finetune", **short) == (0, "")
    assert "on 2 images" in (tmp_path / "b/docs/README.md").read_text()
    assert awnet("segment", "retina", tmp_path / "in", "-o", out, "--bundle", tmp_path / "b") == (0, "")
    assert [(out / f"{eye}_mask.png").read_bytes() == old for eye, old in zip(eyes, before, strict=True)] == [
        True,
        True,
        False,
    ]
    assert [row["edited"] for row in results(out)] == ["true", "true", ""]
