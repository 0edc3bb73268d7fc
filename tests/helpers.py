"""Running the product as users do."""

import csv
import os
import socket
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from awnet_monai.cli import app
from awnet_monai.errors import AwnetError, cause_of

ROOT = Path(__file__).parents[1]
RETINA, LIVER = ROOT / "bundles/retina_vessel_segmentation", ROOT / "bundles/liver_mri_segmentation"
ENV = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def awnet(*arguments, **settings):
    """Run the command in this process. Returns its exit status and its one-line error."""
    pairs = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    try:
        app([*map(str, arguments), *pairs], standalone_mode=False)
    except Exception as error:
        if not isinstance(cause := cause_of(error), AwnetError):
            raise
        return cause.exit_status, str(cause)
    return 0, ""


def run(*command, status=0, env=ENV, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, timeout=600, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def monai_run(bundle, name, *words, **options):
    """Run one of a bundle's configs through MONAI's own command line."""
    config = ["--config_file", bundle / f"configs/{name}.yaml", "--bundle_root", bundle]
    return run("python", "-m", "monai.bundle", "run", *config, *words, **options)


def results(folder):
    with open(folder / "results.csv", newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def read(path):
    return np.asarray(nibabel.load(path).dataobj if str(path).endswith(".nii.gz") else Image.open(path))


def dice(a, b):
    a, b = np.asarray(a) > 0, np.asarray(b) > 0
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
