import errno
import re
import shutil

import numpy as np
import pytest
import torch

import awnet_monai
from tests.helpers import LIVER, RETINA, ROOT, awnet, monai_run, read, results, run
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
        ("segment retina a.png -o out --set workers=two", 2, "workers must be a whole number from 1 up, not 'two'"),
        ("segment retina a.png -o out --set report=maybe", 2, "true or false"),
        ("segment retina a.png -o out --set weights=$1/0", 2, "$1/0: there are no weights"),
        ("segment retina a.png -o out --format nifti", 2, "format must be one of png, dicom-seg"),
        (f"segment retina a.png -o out --device cuda:{torch.cuda.device_count()}", 2, "CUDA devices"),
        ("segment retina a.png -o out --bundle empty", 2, "is not a bundle"),
        (f"segment retina a.png -o out --bundle {LIVER}", 2, "is not a retina bundle"),
        ("segment retina a.png -o out --config nope", 2, "nope.yaml: no such config"),
        ("segment retina a.png -o out --set epochs=3", 2, "no setting 'epochs'"),
        ("segment retina a.png -o out --set inferer#flipz=1", 2, "unexpected keyword argument 'flipz'"),
        ("segment retina a.png -o out --set infrer#flips=1", 2, "no setting 'infrer#flips'"),
        ("segment retina a.png -o out --set stride=2000", 2, "stride must be between 1 and the window's size 1088"),
        ("segment retina a.png -o out --set structures=spleen", 2, "disc, fovea, artery, vein), not 'spleen'"),
        ("segment retina a.png -o out --set pixel_um=0.006", 2, "pixel_um must be in micrometres"),
        ("segment retina a.png -o a.png", 2, "a.png is a file"),
        ("segment liver a.png -o out --set clusters=6", 2, "clusters must be numbers from 1 to 5"),
        ("segment liver a.png -o out --set segment=Lever", 2, "SNOMED CT concept"),
        ("explain a.png -o out --set layer=nope", 2, "layer must be a residual block"),
        ("measure retina a.png --masks nowhere -o out", 2, "nowhere: no such file"),
        ("evaluate retina data -o out --split val", 2, "split must be one of test, train, validation, all"),
        ("train retina data -o out --set learning_rate=0,001", 2, "learning_rate must be a number over 0"),
        ("train retina data -o out --set seed=1.5", 2, "seed must be a whole number"),
        ("train retina data -o out --set epochs=True", 2, "epochs must be a whole number"),
        ("train retina data -o out --set threshold=50", 2, "threshold must be between 0 and 1"),
        ("train retina data -o out --set displayable_configs#epoch_lenght=5", 2, "did you mean 'epoch_length'"),
        ("train retina data -o out --set structures=[{name:a,color:1}]", 2, "'a' has no field 'color'"),
        ("train retina data -o out --set structures=vessels,mask", 2, "the name 'mask' is taken"),
        ("train retina data -o out --set label_values={vein:1}", 2, "label_values names 'vein'"),
        ("train liver data -o out --set sequence=T2", 2, "sequence must be one of"),
        ("train retina empty -o out", 1, "no labelled photos"),
        ("train liver empty -o out", 1, "no scans here"),
        ("train retina data -o out", 1, "1.png: is 5×5, but the photo is 104×96"),
        ("train retina data -o data", 2, "choose a new or empty folder"),
    ],
)
def test_mistakes_get_one_line(here, command, status, cause):
    code, message = awnet(*command.split())
    assert cause in message
    assert (code, message.count("\n")) == (status, 0)
    assert status != 2 or not (here / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("segment retina a.png -o out --set treshold=0.4", "there is no setting 'treshold'"),
        ("segment retina a.png -o out --bundle nope", "is not a bundle"),
        ("segment retina a.png", "Missing option"),
        ("segment retna a.png -o out", "'retna' is not one of"),
    ],
)
def test_the_real_command_gives_one_line_and_status_2(here, words, cause):
    (line,) = run("awnet", *words.split(), status=2).stderr.splitlines()
    assert line.startswith("awnet: ")
    assert cause in line


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words", "cause"),
    [
        ("train", "--outputdir out", "there is no setting 'outputdir'; did you mean 'output_dir'?"),
        ("train", "--output_dir 2024.10", "MONAI reads the output_dir 2024.10 as 2024.1"),
        ("evaluate", "--output_dir out --threshold 50", "threshold must be between 0 and 1"),
    ],
)
def test_monai_bundle_run_is_as_strict(here, name, words, cause):
    awnet("copy", "retina", here)
    before = sorted(here.rglob("*"))
    done = monai_run(here / RETINA.name, name, "--dataset_dir", "data", *words.split(), status=2)
    assert done.stderr.splitlines()[-1].startswith(f"awnet: {cause}")
    assert "Traceback" not in done.stderr
    assert sorted(here.rglob("*")) == before


def test_a_copy_onto_a_full_disk_leaves_nothing(here, monkeypatch):
    def copy(source, target, real=shutil.copyfile):
        if source.name == "model.pt":
            raise OSError(errno.ENOSPC, "No space left on device")
        real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy)
        assert "No space left" in awnet("copy", "retina", "empty")[1]
    assert list((here / "empty").iterdir()) == []
    assert awnet("copy", "retina", "empty") == (0, "")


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
    shutil.copy("a.png", (here / "$in").mkdir() or "$in")
    run(*command, "$in")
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


def test_imports_point_one_way():
    layers = [
        "errors",
        "networks model",
        "io inference losses segmentation",
        "report",
        "bundle",
        "engines",
        "retina abdomen",
    ]
    rank = {name: at for at, names in enumerate(layers) for name in names.split()}
    for name in ("networks", "io", "inference", "losses", "report", "retina", "abdomen"):
        text = "".join(path.read_text() for path in (ROOT / "awnet_monai" / name).rglob("*.py"))
        used = set(re.findall(r"^from awnet_monai\.(\w+)", text, re.MULTILINE)) - {"format1", name}
        assert [other for other in used if rank[other] > rank[name] or rank[other] == rank["retina"]] == []


def test_every_public_name_exists():
    assert [name for name in awnet_monai.__all__ if not callable(getattr(awnet_monai, name))] == []
