"""Where the shipped bundles are, and copying one out."""

from __future__ import annotations

import shutil
from pathlib import Path

from awnet_monai.errors import UsageError
from awnet_monai.io.atomic import writing

__all__ = ["BUNDLES", "copy_bundle", "find_bundle"]

BUNDLES = {"retina": "retina_vessel_segmentation", "liver": "liver_mri_segmentation"}

# Inside the package once it is installed, and beside it in a checkout.
_PACKAGE = Path(__file__).parent
_HOME = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"


def find_bundle(task: str, bundle: str | Path | None = None) -> Path:
    """The folder ``bundle`` if it is one, or with None the shipped bundle for ``task``."""
    if task not in BUNDLES:
        raise UsageError(f"the task must be one of {', '.join(BUNDLES)}, not {task!r}")
    root = _HOME / BUNDLES[task] if bundle is None else Path(bundle).expanduser().absolute()
    if not (root / "configs" / "inference.yaml").is_file():
        raise UsageError(f"{root} is not a bundle: it has no configs/inference.yaml")
    if (root / "configs" / "clusters.yaml").is_file() != (task == "liver"):
        raise UsageError(f"{root} is not a {task} bundle")
    return root


def copy_bundle(task: str, folder: Path) -> Path:
    """Copy a shipped bundle into ``folder``, under its own name, and return the copy."""
    source = find_bundle(task)
    target = folder / source.name
    if target.exists():
        raise UsageError(f"{target} exists already; move it away, or choose another folder")
    leftovers = shutil.ignore_patterns("training", "results", "*.replaced-*")
    with writing(target):
        shutil.copytree(source, target, ignore=leftovers, copy_function=shutil.copyfile)
    return target
