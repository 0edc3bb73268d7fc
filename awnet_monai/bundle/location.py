"""Where the shipped bundles are, what a folder says that it is, and copying a bundle out."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from awnet_monai.errors import UsageError
from awnet_monai.io.atomic import atomic_folder
from awnet_monai.model.tasks import TASKS

__all__ = ["COMPANIONS", "METADATA", "Bundle", "companions_of", "copy_bundle", "find_bundle"]

METADATA = "configs/metadata.json"
COMPANIONS = "awnet_companions"  # its key for the files in models/ that find further structures

# Inside the package once it is installed, and beside it in a checkout.
_PACKAGE = Path(__file__).parents[1]
_HOME = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"


@dataclass(frozen=True)
class Bundle:
    """A bundle's folder, with what its metadata gives: the task, the format, and the networks beside model.pt."""

    root: Path
    task: str
    format: int
    companions: tuple[str, ...] = ()

    @classmethod
    def at(cls, root: str | Path) -> Bundle:
        root = Path(root).expanduser().absolute()
        try:
            metadata = json.loads((root / METADATA).read_bytes())
            axes = len(metadata["network_data_format"]["inputs"]["image"]["spatial_shape"])
            (task,) = (word for word, task in TASKS.items() if task.axes == axes)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{root} is not a bundle: its {METADATA} is missing, or is not ours") from error
        return cls(root, task, metadata.get("awnet_format", 1), tuple(metadata.get(COMPANIONS, ())))


def find_bundle(task: str, folder: str | Path | None = None) -> Bundle:
    """The bundle for ``task`` in ``folder``, or with None the shipped one."""
    if task not in TASKS:
        raise UsageError(f"the task must be one of {', '.join(TASKS)}, not {task!r}")
    bundle = Bundle.at(_HOME / TASKS[task].bundle if folder is None else folder)
    if bundle.task != task:
        raise UsageError(f"{bundle.root} is not a {task} bundle")
    return bundle


def companions_of(bundle_root: str | Path, names: Sequence[str] | str | None = "auto") -> list[Path]:
    """The files of a bundle's further networks: those that it lists, or those with these ``names``."""
    files = Bundle.at(bundle_root).companions if names == "auto" else [f"{name}.pt" for name in names or ()]
    return [Path(bundle_root, "models", file) for file in files]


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
