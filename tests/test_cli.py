import numpy as np
import pytest
import torch

import awnet_monai
from tests.helpers import LIVER, RETINA, awnet, read, results, run
from tests.samples import fundus, photo_set, save


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(fundus(300, 280), tmp_path / "a.png")
    save(np.ones((5, 5), bool), photo_set(tmp_path / "data", 2) / "labels/1.png")
    (tmp_path / "empty").mkdir()
    (tmp_path / "typo.yaml").write_text("treshold: 0.4")
    (tmp_path / "twice.yaml").write_text("threshold: 0.4\nthreshold: 0.6")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("segment retina nowhere -o out", 2, "nowhere: no such file or folder"),
        ("segment retina empty -o out", 1, "no image for this task"),
        ("segment liver a.png -o out", 1, "no image for this task"),
        ("segment retina a.png -o out --set treshold=0.4", 2, "no setting 'treshold'; did you mean 'threshold'?"),
        ("segment retina a.png -o out --config typo.yaml", 2, "typo.yaml: there is no setting 'treshold'"),
        ("segment retina a.png -o out --config twice.yaml", 2, "a key is repeated"),
        ("segment retina a.png -o out --set threshold=2", 2, "threshold must be between 0 and 1"),
        ("segment retina a.png -o out --set workers=two", 2, "workers must be a number"),
        ("segment retina a.png -o out --set report=maybe", 2, "true or false"),
        ("segment retina a.png -o out --set weights=$1/0", 1, "$1/0: there are no weights"),
        ("segment retina a.png -o out --format nifti", 2, "format must be one of png, dicom-seg"),
        (f"segment retina a.png -o out --device cuda:{torch.cuda.device_count()}", 2, "CUDA devices"),
        ("segment retina a.png -o out --bundle empty", 2, "is not a bundle"),
        (f"segment retina a.png -o out --bundle {LIVER}", 2, "is not a retina bundle"),
        ("train retina empty -o out", 1, "no labelled photos"),
        ("train liver empty -o out", 1, "no scans here"),
        ("train retina data -o out", 1, "1.png is 5×5, but its photo is 104×96"),
        ("train retina data -o data", 2, "choose a new or empty folder"),
    ],
)
def test_mistakes_get_one_line(here, command, status, cause):
    code, message = awnet(*command.split())
    assert cause in message
    assert (code, message.count("\n")) == (status, 0)


def test_help_imports_no_torch():
    done = run("python", "-X", "importtime", "-m", "awnet_monai", "--help")
    assert "segment" in done.stdout
    assert "typer" in done.stderr
    assert "torch" not in done.stderr


@pytest.mark.slow
def test_the_command_monai_bundle_run_and_python_agree(here):
    command = ["python", "-m", "monai.bundle", "run", "inference", "--config_file", RETINA / "configs/inference.yaml"]
    command += ["--bundle_root", RETINA, "--output_dir", "monai", "--probability", "false", "--dataset_dir"]
    assert run(*command, "nowhere", status=2).stderr.splitlines()[-1] == "awnet: nowhere: no such file or folder"
    run(*command, "a.png")
    assert awnet("segment", "retina", "a.png", "-o", "awnet") == (0, "")
    assert results(here / "monai") == results(here / "awnet")
    for image in ("a.png", fundus(300, 280)):
        np.testing.assert_array_equal(awnet_monai.segment("retina", image).mask * 255, read("monai/a_mask.png"))


def test_python_callers_get_our_errors(here):
    with pytest.raises(awnet_monai.AwnetError, match="typo.yaml: is damaged, or is not a picture"):
        awnet_monai.segment("retina", "typo.yaml")
    with pytest.raises(awnet_monai.AwnetError, match="needs its affine"):
        awnet_monai.segment("liver", np.ones((9, 9, 9)))
    with pytest.raises(awnet_monai.AwnetError, match="no weights"):
        awnet_monai.Segmenter("retina", weights="gone.pt")


def test_every_public_name_exists():
    assert [name for name in awnet_monai.__all__ if not callable(getattr(awnet_monai, name))] == []
