"""Each of the other jobs, on one input that ``interfaces`` makes, through each interface that offers it."""

import shutil

import awnet_monai
from scripts.benchmarks import paths, releases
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
    releases.process(folder, ["-m", "awnet_monai", "segment", task, source, "-o"], capture_output=True)()
    for kind, path in (("images", source), ("labels", next((folder / "out").glob("a_mask.*")))):
        (folder / kind).mkdir()
        (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / kind / path.name)
    return folder


def settings_of(job, task, data):
    _, name, settings = JOBS[job]
    settings = {**settings, "dataset_dir": data if name in ("evaluate", "train") else data / "images"}
    settings |= {"labelled": 1} if (name, task) == ("train", "liver") else {}
    return settings | ({"masks": data / "labels"} if name == "measure" else {})


def ready(job, make, *arguments, **options):
    """What ``make`` gives to time. A rerun finds its work done."""
    run = make(*arguments, afresh=job != "rerun", **options)
    if job == "rerun":
        run()
    return run


def command(folder, device, job, task, data):
    settings, verb = settings_of(job, task, data), JOBS[job][0]
    arguments = [*([verb, task] if verb else [LOOKS[task]]), settings.pop("dataset_dir")]
    arguments += ["--masks", settings.pop("masks")] if verb == "measure" else ["--device", device]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    return ready(job, releases.process, folder, ["-m", "awnet_monai", *arguments, "-o"])


def bundle_run(folder, device, job, task, data):
    verb, name, _ = JOBS[job]
    configs = [f"configs/{own}.yaml" for own in ([name] if verb else [name, LOOKS[task]])]
    settings = {**settings_of(job, task, data), "config_file": configs, "device": device}
    arguments = ["-m", "monai.bundle", "run", *(f"--{key}={value}" for key, value in settings.items()), "--output_dir"]
    return ready(job, releases.process, folder, arguments, cwd=ROOT / "bundles" / releases.BUNDLES[task])


def api(folder, device, job, task, data):
    verb, name, _ = JOBS[job]
    if job == "measure":
        measure, files = awnet_monai.Measurer(task), [next((data / kind).iterdir()) for kind in ("images", "labels")]
        return lambda: measure(*files).reasons
    overlays = [] if verb else [LOOKS[task]]
    return ready(job, paths.cohort, task, folder, device, name, overlays=overlays, **settings_of(job, task, data))


INTERFACES = {"awnet": command, "monai.bundle run": bundle_run, "Python": api}
