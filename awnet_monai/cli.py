"""The ``awnet`` command: arguments in, config overrides out."""

import sys
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from awnet_monai import __version__
from awnet_monai.bundle import location
from awnet_monai.engines.program import quick_imports
from awnet_monai.errors import UsageError, report

__all__ = ["main"]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

# click's UsageError, which typer does not export and has moved between releases.
_WRONG_CALL: Any = typer.BadParameter.__base__


class Task(str, Enum):
    retina = "retina"
    liver = "liver"


Input = Annotated[
    Path, Argument(metavar="INPUT", help="A file, a folder to search at every depth, a manifest or a data list.")
]
Data = Annotated[Path, Argument(metavar="DATA", help="A data set's folder, a manifest or a data list.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")]
Bundle = Annotated[Path | None, Option(metavar="DIR", help="A bundle to use in place of the shipped one.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto (the default), cpu, cuda or cuda:N.")]
Report = Annotated[bool, Option("--report", help="Write report.html, to review the masks.")]
Overlay = Annotated[bool, Option("--overlay", help="Write a picture of each mask over its image.")]
Fov = Annotated[Path | None, Option(help="Retina: a field-of-view mask, or a folder of them.")]
Configs = Annotated[
    list[str] | None, Option("--config", metavar="FILE", help="A YAML overlay, or the name of the bundle's own: paper.")
]
Settings = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any setting of the config.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _awnet(version: Annotated[bool, Option("--version", callback=_show_version, help="Show it.")] = False) -> None:
    """Segment retinal vessels in fundus photographs, and the liver in MRI. For research use only."""


@app.command()
def segment(
    task: Task,
    source: Input,
    output: Output,
    bundle: Bundle = None,
    probability: Annotated[bool, Option("--probability", help="Write probabilities too.")] = False,
    overlay: Overlay = False,
    report: Report = False,
    format: Annotated[str | None, Option(metavar="NAME", help="png, nifti, nrrd, metaimage or dicom-seg.")] = None,
    fov: Fov = None,
    device: Device = None,
    configs: Configs = None,
    settings: Settings = None,
) -> None:
    """Write a mask for each image, and results.csv. Run it again to finish or update a folder."""
    options = {"probability": probability, "overlay": overlay, "report": report, "format": format, "fov": fov}
    _run(task, bundle, "inference", configs, settings, dataset_dir=source, output_dir=output, device=device, **options)


@app.command()
def measure(
    task: Task,
    source: Input,
    masks: Annotated[Path, Option(metavar="DIR", help="Masks that are named as their images are.")],
    output: Output,
    bundle: Bundle = None,
    overlay: Overlay = False,
    report: Report = False,
    fov: Fov = None,
    configs: Configs = None,
    settings: Settings = None,
) -> None:
    """Measure masks from anywhere, with no network, and write results.csv."""
    options = {"masks": masks, "overlay": overlay, "report": report, "fov": fov}
    _run(task, bundle, "measure", configs, settings, dataset_dir=source, output_dir=output, **options)


@app.command()
def train(
    task: Task,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="BUNDLE", help="The new bundle's folder.")],
    bundle: Bundle = None,
    finetune: Annotated[bool, Option("--finetune", help="Start from the bundle's weights.")] = False,
    epochs: Annotated[int | None, Option(help="How long to train.")] = None,
    reference: Annotated[Path | None, Option(help="Liver: the one scan whose label names the clusters.")] = None,
    reference_label: Annotated[Path | None, Option(help="Liver: that label.")] = None,
    clusters: Annotated[str | None, Option(metavar="N,N", help="Liver: the organ's clusters, by number.")] = None,
    device: Device = None,
    configs: Configs = None,
    settings: Settings = None,
) -> None:
    """Train a new bundle. Run it again to carry on after an interruption."""
    is_empty = not output.exists() or (output.is_dir() and not any(output.glob("[!.]*")))
    is_source = output.resolve() == location.find_bundle(task.value, bundle).root.resolve()
    if is_source or not (is_empty or (output / "training").is_dir()):
        raise UsageError(f"{output} is in use; awnet train makes a new bundle, so choose a new or empty folder")
    named = [*([f"clusters={clusters}"] if clusters else []), *(settings or ())]
    options = {"finetune": finetune, "epochs": epochs, "reference": reference, "reference_label": reference_label}
    _run(task, bundle, "train", configs, named, dataset_dir=data, output_dir=output, device=device, **options)


@app.command()
def evaluate(
    task: Task,
    data: Data,
    output: Output,
    bundle: Bundle = None,
    split: Annotated[str | None, Option(metavar="NAME", help="test (the default), train, validation or all.")] = None,
    report: Report = False,
    device: Device = None,
    configs: Configs = None,
    settings: Settings = None,
) -> None:
    """Segment a labelled data set, and score the masks."""
    options = {"split": split, "report": report, "device": device}
    _run(task, bundle, "evaluate", configs, settings, dataset_dir=data, output_dir=output, **options)


@app.command()
def review(
    folder: Annotated[Path, Argument(metavar="OUT", help="The output folder that the report is in.")],
    files: Annotated[list[Path] | None, Argument(help="What it saved. By default, from OUT or your Downloads.")] = None,
) -> None:
    """Put the decisions that a report has saved into results.csv."""
    from awnet_monai.io.study.study import record_decisions

    print(record_decisions(folder, files))


@app.command()
def clusters(
    source: Input, output: Output, bundle: Bundle = None, device: Device = None, settings: Settings = None
) -> None:
    """Draw a liver bundle's clusters over scans, with their numbers, and save them as volumes."""
    _run(Task.liver, bundle, "inference", ["clusters"], settings, dataset_dir=source, output_dir=output, device=device)


@app.command()
def explain(
    source: Input, output: Output, bundle: Bundle = None, device: Device = None, settings: Settings = None
) -> None:
    """Draw what a retina bundle looks at in photos: Seg-Grad-CAM and its attention maps."""
    _run(Task.retina, bundle, "inference", ["explain"], settings, dataset_dir=source, output_dir=output, device=device)


@app.command()
def copy(task: Task, folder: Annotated[Path, Argument(help="The folder to copy it into.")]) -> None:
    """Copy a shipped bundle out, for MONAI Label or for editing."""
    print(location.copy_bundle(task.value, folder))


@app.command()
def upgrade(folder: Annotated[Path, Argument(metavar="BUNDLE", help="The bundle's folder.")]) -> None:
    """Migrate a bundle from an earlier version in place, with a backup, for monai.bundle run and MONAI Label."""
    if (bundle := location.Bundle.at(folder)).format > 1:
        print(f"{folder} is up to date")
        return
    from awnet_monai.format1.bundle import upgrade
    from awnet_monai.io.study.lock import locked

    with locked(bundle.root):
        print(f"Upgraded {folder}. Its configs and weights as they were are in {upgrade(bundle)}")


def _run(
    task: Task, bundle: Path | None, name: str, configs: list[str] | None, settings: list[str] | None, **options: Any
) -> None:
    found = location.find_bundle(task.value, bundle)
    with quick_imports():
        from fire.parser import DefaultParseValue

        from awnet_monai.bundle.checks import build
        from awnet_monai.bundle.configs import open_config
        from awnet_monai.bundle.settings import PATHS

    given = {key: value for key, value in options.items() if value is not None and value is not False}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not {setting!r}")
        # Fire's parser, as under monai.bundle run, but not where it would read a path as a number or drop a part.
        is_text = "#" in value or (key.strip() in PATHS and not value.startswith("["))
        given[key.strip()] = None if value == "null" else value if is_text else DefaultParseValue(value)
    parser = open_config(found, name, configs or (), given)
    parser.get_parsed_content("initialize", default=None)
    build(parser, "program" if name == "train" else "evaluator")
    for step in ("run", "finalize"):
        parser.get_parsed_content(step, default=None)


def main() -> None:
    """Run the command line."""
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="awnet", standalone_mode=False)
    except _WRONG_CALL as error:
        report(UsageError(" ".join(error.format_message().split())))
    except BaseException as error:
        report(error)
        raise
    else:
        if status == 130:  # typer's word for Ctrl-C
            report(KeyboardInterrupt())
        sys.exit(status)
