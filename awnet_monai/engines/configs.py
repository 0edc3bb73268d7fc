"""Opening a bundle's configs from Python, with the caller's settings checked."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from monai.bundle import ConfigParser

from awnet_monai.errors import UsageError

__all__ = ["flag", "open_config", "open_inference"]

_FLAGS = {"true": True, "1": True, "yes": True, "on": True, "false": False, "0": False, "no": False, "off": False}


def flag(value: object) -> bool:
    """Read an on-or-off setting. ``monai.bundle run`` passes ``false`` on as text, which Python would take for true."""
    if str(value).lower() not in _FLAGS:
        raise UsageError(f"a switch must be true or false, not {value!r}")
    return _FLAGS[str(value).lower()]


def open_config(root: Path, name: str, overlays: Sequence[str | Path], settings: Mapping[str, Any]) -> ConfigParser:
    """Read ``configs/<name>.yaml``, lay ``overlays`` over it, and then ``settings``, which are never evaluated.

    An overlay is a file, or the name of one in the bundle's ``configs``, such as ``paper``.
    """
    config = _read(root / "configs" / f"{name}.yaml")
    parser = ConfigParser(config)
    for overlay in overlays:
        own = root / "configs" / f"{str(overlay).removesuffix('.yaml')}.yaml"
        is_own = own.parent == root / "configs" and own.is_file() and not Path(overlay).is_file()
        content = _read(own if is_own else Path(overlay))
        for key, value in content.items():
            if is_own or f"@{key}" in json.dumps(content, default=str):
                parser[key] = value
            else:
                _assign(parser, key, value, f"{overlay}: ")
    for key, value in {**settings, "bundle_root": root}.items():
        _assign(parser, key, _as_text(value))
    return parser


def open_inference(bundle_root: str | Path, **settings: Any) -> Any:
    """The ``evaluator`` of a bundle's inference config. Settings that are None keep their defaults there."""
    given = {key: value for key, value in settings.items() if value is not None}
    return open_config(Path(str(bundle_root)), "inference", (), given).get_parsed_content("evaluator")


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"{path}: no such config")
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UsageError(f"{path}: a config holds lines of `name: value`")
    return {str(key): value for key, value in content.items()}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is repeated", problem_mark=node.start_mark)
        return mapping


# PyYAML would take 1e-3 for text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789"))


def _assign(parser: ConfigParser, key: str, value: Any, where: str = "") -> None:
    *above, last = key.replace("#", "::").split("::")
    holder = parser.get("::".join(above)) if above else parser.config
    is_part = bool(above) and isinstance(holder, dict) and "_target_" in holder  # it may take further arguments
    if key not in parser and not is_part:
        raise UsageError(f"{where}there is no setting {key!r}{_suggestion(last, parser.get())}")
    default = parser.get(key)
    if type(default) in (int, float) and not isinstance(value, int | float) and str(value)[:1] not in ("$", "@"):
        raise UsageError(f"{where}{key} must be a number, not {value!r}")
    parser[key] = value


def _suggestion(name: str, names: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), names, 1)
    return f"; did you mean {close[0]!r}?" if close else ""


def _as_text(value: Any) -> Any:
    """MONAI evaluates strings with these marks, and leaves a ``Path`` alone."""
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    if isinstance(value, str) and any(mark in value for mark in "$@%"):
        return Path(value)
    return value
