"""Each of the other jobs, on one input that ``interfaces`` makes, through each interface that offers it."""

import shutil

import awnet_monai
from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from scripts.benchmarks import releases
from tests.helpers import ROOT

TRAINING = {"finetune": True, "epochs": 1, "epoch_length": 10}
# The command, its config, and their settings.
JOBS = {
    "every output": ("segment", "inference", {"probability": True, "overlay": True, "report": True}),
    "rerun": ("segment", "inference", {}),
    "measure": ("measure", "measure", {}),
    "evaluate": ("evaluate", "evaluate", {"report": True}),
    "explain or clusters": (None, "inference", {}),
    "fine-tune": ("train", "train", TRAINING),
}
LOOKS = {"retina": "explain", "liver": "clusters"}


def labelled(folder, task, source):
    """A data set of the one image, labelled by the model."""
    releases.python("-m", "awnet_monai", "segment", task, source, "-o", folder / "made", capture_output=True)
    for kind, path in (("images", source), ("labels", next((folder / "made").glob("a_mask.*")))):
        (folder / kind).mkdir()
        (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / kind / path.name)
    return folder


def settings_of(job, task, data):
    _, name, settings = JOBS[job]
    settings = {**settings, "dataset_dir": data if name in ("evaluate", "train") else data / "images"}
    settings |= {"labelled": 1} if (name, task) == ("train", "liver") else {}
    return settings | ({"masks": data / "labels"} if name == "measure" else {})


def timed(job, run, folder):
    if job == "rerun":
        run()
        return run
    return lambda: (shutil.rmtree(folder / "out", ignore_errors=True), run())[0]


def command(folder, device, job, task, data):
    settings, verb = settings_of(job, task, data), JOBS[job][0]
    arguments = [*([verb, task] if verb else [LOOKS[task]]), settings.pop("dataset_dir"), "-o", folder / "out"]
    arguments += ["--masks", settings.pop("masks")] if verb == "measure" else ["--device", device]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    return timed(job, lambda: releases.python("-m", "awnet_monai", *arguments), folder)


def bundle_run(folder, device, job, task, data):
    verb, name, _ = JOBS[job]
    configs = [f"configs/{own}.yaml" for own in ([name] if verb else [name, LOOKS[task]])]
    settings = {**settings_of(job, task, data), "config_file": configs, "output_dir": folder / "out", "device": device}
    arguments, bundle = (
        [f"--{key}={value}" for key, value in settings.items()],
        ROOT / "bundles" / releases.BUNDLES[task],
    )
    return timed(job, lambda: releases.python("-m", "monai.bundle", "run", *arguments, cwd=bundle), folder)


def api(folder, device, job, task, data):
    verb, name, _ = JOBS[job]
    if job == "measure":
        measure, files = awnet_monai.Measurer(task), [next((data / kind).iterdir()) for kind in ("images", "labels")]
        return lambda: measure(*files).reasons
    settings = {**settings_of(job, task, data), "output_dir": folder / "out", "device": device}

    def run():
        config = open_config(find_bundle(task), name, [] if verb else [LOOKS[task]], settings)
        for step in ("initialize", "run"):
            config.get_parsed_content(step)

    return timed(job, run, folder)


INTERFACES = {"awnet": command, "monai.bundle run": bundle_run, "Python": api}
