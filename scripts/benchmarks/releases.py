"""The same files through today's tree and through version 0.1.0's, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np

from scripts.benchmarks import paths
from tests.helpers import LIVER, RETINA, ROOT
from tests.samples import fundus, save

RELEASE = "0a3960f"
BUNDLES = {"retina": RETINA.name, "liver": LIVER.name}
# MONAI would import transformers, which 0.1.0 did not install.
COMMAND = "import sys; sys.modules['transformers'] = None; from awnet_monai.cli import main; main()"
SERVER = """
import json, os, sys
from monai.bundle import run
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    run(**json.loads(line))
    print(file=answers, flush=True)
"""


def megapixel_photos(folder, device, count):
    for number in range(count):
        save(np.roll(fundus(1000, 1000), number % 7, 0), folder / f"in/{number}.png")


FILES = {
    "565×584": ("retina", paths.retina, paths.PHOTOS),
    "1000×1000": ("retina", megapixel_photos, paths.PHOTOS),
    "256×256×26": ("liver", paths.liver, paths.SCANS),
}


def tree(folder, ours):
    if ours:
        return ROOT
    subprocess.run(["git", "archive", "--output", folder / "release.tar", RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "release.tar", folder / "release")
    return folder / "release"


def within(root):
    return {"cwd": root, "env": {**os.environ, "PYTHONPATH": str(root)}}


def batch(folder, device, ours, files, precision="auto", structures=None):
    """``monai.bundle.run``, warm, from the files to results.csv."""
    task, make, count = FILES[files]
    make(folder, device, count)
    bundle = (root := tree(folder, ours)) / "bundles" / BUNDLES[task]
    settings = {"bundle_root": bundle, "config_file": bundle / "configs/inference.yaml", "device": device}
    settings |= {"dataset_dir": folder / "in", "output_dir": folder / "out", "precision": precision}
    settings |= {"structures": structures} if structures else {}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-c", SERVER], **pipes, **within(root))

    def run():
        shutil.rmtree(folder / "out", ignore_errors=True)
        print(json.dumps(settings, default=str), file=server.stdin, flush=True)
        assert server.stdout.readline(), "the run failed"

    run()
    run.close = server.communicate
    return run


def command(folder, device, ours, task, source):
    """``awnet segment``, cold."""
    start, place = ["-m", "awnet_monai"] if ours else ["-c", COMMAND], within(tree(folder, ours))
    return process(folder, [*start, "segment", task, source, "--device", device, "-o"], **place)


def process(folder, arguments, afresh=True, **place):
    """Python with these arguments, and then an output folder, which ``afresh`` is new each time."""

    def run():
        if afresh:
            shutil.rmtree(folder / "out", ignore_errors=True)
        subprocess.run([sys.executable, *arguments, folder / "out"], check=True, **place)

    return run


def cold(folder, device, ours):
    return command(folder, device, ours, "retina", save(paths.photo(), folder / "a.png"))
