"""Print the tables of docs/performance.md."""

import functools
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from scripts.benchmarks import features, interfaces, jobs, paths, releases, timing
from scripts.studies.runs import heading, row

measure = functools.cache(timing.measure)


def largest_difference(ours, theirs):
    return f"differs by at most {np.abs(np.subtract(ours, theirs)).max():.1g}"


def both_dice(ours, theirs):
    return f"Dice {paths.liver_dice(ours):.4f} against {paths.liver_dice(theirs):.4f}"


def waiting(ours, theirs):
    return f"waits {ours:.0%} for data"


def pair(prepare, *arguments):
    return (prepare, True, *arguments), (prepare, False, *arguments)


# Ours, the baseline, how many items a run of each holds, and what to say of their results.
PATHS = {
    "retina, default": ((paths.retina,), (paths.stride_5, False), (paths.PHOTOS, 1), None),
    "retina, stride 5": (*pair(paths.stride_5), (paths.STRIDE_PHOTOS, 1), largest_difference),
    "n-cut": (*pair(paths.ncut), (1, 1), largest_difference),
    "crf, 2 labels": (*pair(paths.crf, 2), (1, 1), both_dice),
    "crf, 15 labels": (*pair(paths.crf, 15), (1, 1), both_dice),
    "liver, default": ((paths.liver,), (paths.liver_baseline,), (paths.SCANS, 1), None),
    "training, retina": (*pair(paths.training, "retina"), (paths.STEPS,) * 2, waiting),
    "training, liver": (*pair(paths.training, "liver"), (paths.STEPS,) * 2, waiting),
    "measures": (*pair(paths.measuring), (1, 1), None),
}
# The files, the precision, and our structures.
RELEASES = {
    **{
        f"{name}, {size}": (size, *settings)
        for size in ("565×584", "1000×1000")
        for name, settings in {
            "vessels": ("auto", "vessels"),
            "vessels in float32": ("float32", "vessels"),
            "whole retinal analysis": ("auto", None),
        }.items()
    },
    "four organs": ("256×256×26", "auto", None),
}
FEATURES = {
    "photos in a batch": (features.photos, 10),
    "many tiny cases": (features.many, 1000),
    "rerun of those": (features.rerun, 1000),
    "slices in a series": (features.thin_slices, 30),
    "seg, slices": (features.seg, 30),
    "evaluation with a report, photos": (features.evaluation, 4),
    "scanning, DICOM files": (features.scanning, 2000),
    "report, rows": (features.report, 1000),
}


def chosen(table):
    return {name: entry for name, entry in table.items() if name.startswith(tuple(sys.argv[1:]) or "")}


def beside_the_release(device):
    heading("Path", "Ours, s", "0.1.0, s", "Ratio")
    for name, (files, precision, structures) in chosen(RELEASES).items():
        ours = measure(releases.batch, device, True, files, precision, structures).seconds
        theirs, items = measure(releases.batch, device, False, files, precision).seconds, releases.FILES[files][2]
        row(name, ours / items, theirs / items, f"{theirs / ours:.3g}×")
    for name, prepare in chosen({"cold": releases.cold}).items():
        ours, theirs = (measure(prepare, device, is_ours).seconds for is_ours in (True, False))
        row(name, ours, theirs, f"{theirs / ours:.3g}×")


def through_each_interface(device):
    heading("Input", *interfaces.INTERFACES, "Its MB")
    for name, (make, *size) in chosen(interfaces.INPUTS).items():
        with tempfile.TemporaryDirectory() as folder:
            case = make(Path(folder), *size)
            timings = [measure(prepare, device, *case) for prepare in interfaces.INTERFACES.values()]
        row(name, *(own.seconds for own in timings), round(timings[-1].megabytes), digits=2)


def each_job(device):
    heading("Job", "Input", *jobs.INTERFACES, "Its MB")
    for job, (name, (make, *size)) in itertools.product(chosen(jobs.JOBS), interfaces.INPUTS.items()):
        with tempfile.TemporaryDirectory() as folder:
            task, source = make(Path(folder), *size)
            data = jobs.labelled(Path(folder), task, source)
            timings = [measure(prepare, device, job, task, data) for prepare in jobs.INTERFACES.values()]
        row(job, name, *(own.seconds for own in timings), round(timings[-1].megabytes), digits=2)


def beside_peers(device):
    heading("Path", "Ours, s", "Baseline, s", "Ratio", "Ours, MB", "Baseline, MB", "Check")
    for name, (*contenders, items, check) in chosen(PATHS).items():
        ours, theirs = (measure(prepare, device, *arguments) for prepare, *arguments in contenders)
        seconds = ours.seconds / items[0], theirs.seconds / items[1]
        memory = round(ours.megabytes), round(theirs.megabytes)
        row(
            name,
            *seconds,
            f"{seconds[1] / seconds[0]:.3g}×",
            *memory,
            check(ours.result, theirs.result) if check else "",
        )


def growth(device):
    heading("Feature", "Size", "Seconds", "At ten times", "MB", "At ten times")
    for name, (prepare, size) in chosen(FEATURES).items():
        small, large = (measure(prepare, device, size * factor) for factor in (1, 10))
        row(name, f"{size:g}", small.seconds, large.seconds, round(small.megabytes), round(large.megabytes), digits=2)


if __name__ == "__main__":
    for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
        print(f"\n{torch.cuda.get_device_name() if device == 'cuda' else 'CPU'}, {torch.get_num_threads()} threads")
        for table in (beside_the_release, beside_peers, through_each_interface, each_job, growth):
            table(device)
