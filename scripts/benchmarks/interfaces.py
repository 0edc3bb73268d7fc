"""One small or large input through each interface."""

import contextlib

import cv2

import awnet_monai
from scripts.benchmarks import releases
from scripts.phantom import EXTENT_MM, phantom
from tests.helpers import ROOT
from tests.monailabel import infer, serve
from tests.samples import fundus, save, save_series, slices


def photo(folder, height, width):
    square = cv2.resize(fundus(1400, 1400), (height, height), interpolation=cv2.INTER_AREA)
    sides = [(width - height) // 2] * 2
    return "retina", save(cv2.copyMakeBorder(square, 0, 0, *sides, cv2.BORDER_CONSTANT), folder / "a.jpg", quality=92)


def scan(folder, *shape):
    volume, _, affine = phantom(spacing=EXTENT_MM / shape)
    return "liver", save(volume.astype("int16"), folder / "a.nii.gz", affine)


def series(folder, *shape):
    volume, _, affine = phantom(spacing=EXTENT_MM / shape)
    save_series(slices(volume, affine), folder / "a")
    return "liver", folder / "a"


def released_command(folder, device, task, source):
    return releases.command(folder, device, False, task, source)


def command(folder, device, task, source):
    return releases.command(folder, device, True, task, source)


def bundle_run(folder, device, task, source):
    arguments = ["-m", "monai.bundle", "run", "--config_file", "configs/inference.yaml", "--device", device]
    bundle = ROOT / "bundles" / releases.BUNDLES[task]
    return releases.process(folder, [*arguments, "--dataset_dir", source, "--output_dir"], cwd=bundle)


def api(folder, device, task, source):
    segment = awnet_monai.Segmenter(task, device=device)
    return lambda: segment(source).reasons


def monai_label(folder, device, task, source):
    stack = contextlib.ExitStack()
    server = stack.enter_context(serve(folder))

    def run():
        infer(server, ROOT / "bundles" / releases.BUNDLES[task], source, folder / "answer")

    run()
    run.close = stack.close
    return run


INPUTS = {
    "a photo of 400×400": (photo, 400, 400),
    "a photo of 6000×4000": (photo, 4000, 6000),
    "a series of 256×256×26": (series, 256, 256, 26),
    "a volume of 512×512×400": (scan, 512, 512, 400),
}
INTERFACES = {
    "0.1.0's awnet": released_command,
    "awnet": command,
    "monai.bundle run": bundle_run,
    "MONAI Label": monai_label,
    "Segmenter": api,
}
