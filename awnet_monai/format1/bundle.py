"""Format 1's bundles. Their configs name parts that are gone, so today's take their place, with the user's edits."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import Any

import yaml

import awnet_monai
from awnet_monai.bundle.config_files import read_yaml
from awnet_monai.bundle.description import metadata_of
from awnet_monai.bundle.location import METADATA, Bundle, find_bundle
from awnet_monai.bundle.settings import SETTINGS
from awnet_monai.io.atomic import atomic, atomic_folder
from awnet_monai.model.weights import read_model

__all__ = ["BACKUP", "todays_config", "todays_files", "upgrade"]

BACKUP = "backup-format-1"

# Parts whose arguments still mean what they did, and those of their steps that are gone or are now implied.
_PARTS = ("augmentations", "cluster_augmentations", "refinement", "loss", "schedule", "ncut", "ncut_crf")
_GONE = ("awnet_monai.GrowOrgand", "awnet_monai.OrganMaskd")


def todays_config(bundle: Bundle, name: str) -> dict[str, Any]:
    """What ``configs/<name>.yaml`` would hold after an upgrade."""
    todays = find_bundle(bundle.task).root / "configs" / f"{name}.yaml"
    if not todays.is_file():  # one of the user's own
        return read_yaml(bundle.root / "configs" / todays.name)
    return {**read_yaml(todays), **_edits(bundle, todays)}


def todays_files(bundle: Bundle) -> dict[str, bytes]:
    """The content of each of today's YAML files, with the edits in the place of the defaults."""
    files = {}
    for path in sorted((find_bundle(bundle.task).root / "configs").glob("*.yaml")):
        text = path.read_text(encoding="utf-8")
        for key, value in _edits(bundle, path).items():
            lines = yaml.safe_dump(
                {key: value}, sort_keys=False, default_flow_style=None if isinstance(value, list | dict) else False
            )
            old = re.search(rf"^{key}:.*\n(?: .*\n)*", text, re.MULTILINE)
            text = text[: old.start()] + lines + text[old.end() :] if old else text + lines
        files[f"configs/{path.name}"] = text.encode()
    return files


def upgrade(bundle: Bundle) -> Path:
    """Migrate a bundle in place, and return the copy of it as it was. If this is cut short, it can be run again."""
    root, backup = bundle.root, bundle.root / BACKUP
    if not backup.exists():
        with atomic_folder(backup) as partial:
            for folder in ("configs", "models"):
                if (root / folder).is_dir():
                    shutil.copytree(root / folder, partial / folder, dirs_exist_ok=True)
    old = Bundle(backup, bundle.task, 1)
    files, inference = (
        todays_files(old),
        _edits(old, find_bundle(old.task).root / "configs" / "inference.yaml", quiet=True),
    )
    for name in ("clusters.pt", "model.pt"):
        if (backup / "models" / name).exists():
            saved = read_model(backup / "models" / name, old.task)
            saved = type(saved)(
                saved.state, saved.arguments, saved.declaration.revised(segment=inference.get("segment"))
            )
            saved.save(root / "models" / name)
            base = json.loads((backup / METADATA).read_bytes())
            files[METADATA] = metadata_of(saved.declaration, saved.arguments, base).encode()
    for path, content in files.items():  # the metadata, which gives the format, is last
        with atomic(root / path) as partial:
            partial.write_bytes(content)
    return backup


def digest(value: Any) -> str:
    """How released.json records the value of each name in each config of format 1."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:8]


@cache
def _released() -> Any:
    return json.loads(Path(__file__).with_name("released.json").read_bytes())


def _edits(bundle: Bundle, todays: Path, quiet: bool = False) -> dict[str, Any]:
    """What the user changed in the bundle's config of this name, as far as it can be carried. The rest is named."""
    if not (path := bundle.root / "configs" / todays.name).is_file():
        return {}
    released, old, carried = _released()[bundle.task].get(todays.name, {}), read_yaml(path), {}
    edited = [key for key, value in old.items() if digest(value) != released.get(key)]
    for key in edited:
        value = _without_gone(old[key]) if key in _PARTS else old[key]
        text = json.dumps(value, default=str)
        names = set(re.findall(r"awnet_monai\.(\w+)", text)) | set(re.findall(r"@fitted|flag\(", text))
        has_a_place = key in SETTINGS[bundle.task] or key in (*_PARTS, "displayable_configs")
        if has_a_place and names <= set(dir(awnet_monai)):
            carried[key] = value
    if (lost := [key for key in edited if key not in carried]) and not quiet:
        print(
            f"{path}: your edits to {', '.join(lost)} do not fit today's config, and are not applied", file=sys.stderr
        )
    return carried


def _without_gone(part: Any) -> Any:
    if not isinstance(part, list):
        return part
    return [step for step in part if not (isinstance(step, dict) and step.get("_target_") in _GONE)]
