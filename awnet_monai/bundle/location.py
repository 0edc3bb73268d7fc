"""Where the shipped bundles are, what a folder says that it is, and copying a bundle out."""

from __future__ import annotations

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from awnet_monai.errors import UsageError
from awnet_monai.io.atomic import atomic_folder
from awnet_monai.model.tasks import TASKS

__all__ = ["METADATA", "Bundle", "copy_bundle", "find_bundle"]

METADATA = "configs/metadata.json"

# Inside the package once it is installed, and beside it in a checkout.
_PACKAGE = Path(__file__).parents[1]
_HOME = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"


@dataclass(frozen=True)
class Bundle:
    """A bundle's folder, with the task and the format that its metadata gives."""

    root: Path
    task: str
    format: int

    @classmethod
    def at(cls, root: str | Path) -> Bundle:
        root = Path(root).expanduser().absolute()
        try:
            metadata = json.loads((root / METADATA).read_bytes())
            axes = len(metadata["network_data_format"]["inputs"]["image"]["spatial_shape"])
            (task,) = (word for word, task in TASKS.items() if task.axes == axes)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{root} is not a bundle: its {METADATA} is missing, or is not ours") from error
        return cls(root, task, metadata.get("awnet_format", 1))


def find_bundle(task: str, folder: str | Path | None = None) -> Bundle:
    """The bundle for ``task`` in ``folder``, or with None the shipped one."""
    if task not in TASKS:
        raise UsageError(f"the task must be one of {', '.join(TASKS)}, not {task!r}")
    bundle = Bundle.at(_HOME / TASKS[task].bundle if folder is None else folder)
    if bundle.task != task:
        raise UsageError(f"{bundle.root} is not a {task} bundle")
    return bundle


def copy_bundle(task: str, folder: Path) -> Path:
    """Copy a shipped bundle into ``folder``, under its own name, and return the copy."""
    source = find_bundle(task).root
    target = folder / source.name
    if target.exists():
        raise UsageError(f"{target} exists already; move it away, or choose another folder")
    with atomic_folder(target) as partial:
        for path in source.glob("**/*"):
            name = path.relative_to(source)
            if (
                path.is_file()
                and name.parts[0] in ("LICENSE", "configs", "docs", "models")
                and not path.match("*.replaced-*")
            ):
                (partial / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, partial / name)
    return target
