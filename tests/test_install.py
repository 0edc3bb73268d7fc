"""The package in a clean environment, away from the checkout."""

import os
import shutil
import sys

import pytest

from scripts.phantom import phantom
from tests.helpers import LIVER, RETINA, ROOT, results, run
from tests.samples import fundus, save

pytestmark = pytest.mark.slow

PIP = ["-m", "pip", "install", "--quiet", "--no-compile", "--constraint", ROOT / "scripts/locks/dev.txt"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, as a commit."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m test"):
        run("git", *command.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", *PIP, "torch")
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_carries_both_bundles_and_segments(repository, scripts, tmp_path, source):
    options = {"cwd": tmp_path, "env": {name: v for name, v in os.environ.items() if not name.startswith("PYTHON")}}
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (requirement,) = tmp_path.glob("*.whl")
    run(scripts / "python", "-m", "pip", "uninstall", "--yes", "awnet-monai", **options)
    run(scripts / "python", *PIP, requirement, **options)
    scan, _, affine = phantom()
    inputs = {"retina": save(fundus(), tmp_path / "a.png"), "liver": save(scan, tmp_path / "a.nii.gz", affine)}
    for task, bundle in (("retina", RETINA), ("liver", LIVER)):
        run(scripts / "awnet", "segment", task, inputs[task], "-o", task, "--report", **options)
        assert (tmp_path / task / results(tmp_path / task)[0]["mask"]).is_file()
        run(scripts / "awnet", "copy", task, "copies", **options)
        for path in (repository / "bundles" / bundle.name).rglob("*.*"):
            assert (tmp_path / "copies" / path.relative_to(repository / "bundles")).read_bytes() == path.read_bytes()
