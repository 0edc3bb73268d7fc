"""Opening a bundle's configs from Python, with the caller's overlays and settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser
from monai.bundle.utils import merge_kv

from awnet_monai.bundle.checks import LAID_OVER, settle
from awnet_monai.bundle.config_files import read_yaml
from awnet_monai.bundle.location import Bundle
from awnet_monai.errors import UsageError
from awnet_monai.format1.bundle import todays_config

__all__ = ["open_config"]


def open_config(bundle: Bundle, name: str, overlays: Sequence[str | Path], settings: Mapping[str, Any]) -> ConfigParser:
    """Read ``configs/<name>.yaml``, lay ``overlays`` over it, and then ``settings``, which are never evaluated.

    An overlay is a file, or the name of one in the bundle's ``configs``, such as ``paper``.
    """
    parser, origins = ConfigParser({}), {}
    for own in filter(None, (LAID_OVER.get(name), name)):
        parser.update(_own_config(bundle, own))
    for overlay in map(str, overlays):
        is_own = Path(overlay).name == overlay and not Path(overlay).is_file()
        content = _own_config(bundle, overlay.removesuffix(".yaml")) if is_own else read_yaml(Path(overlay))
        for key, value in content.items():
            _assign(parser, key, value, f"{overlay}: ")
            origins[key.lstrip("+").replace("#", "::")] = overlay
    for key, value in {**settings, "bundle_root": bundle.root}.items():
        _assign(parser, key, _as_text(value))
    settle(parser, bundle.task, name, origins)
    return parser


def _own_config(bundle: Bundle, name: str) -> dict[str, Any]:
    if bundle.format == 1:
        return todays_config(bundle, name)
    return read_yaml(bundle.root / "configs" / f"{name}.yaml")


def _assign(parser: ConfigParser, key: str, value: Any, where: str = "") -> None:
    try:
        merge_kv(parser, key, value)
    except (LookupError, ValueError, TypeError):
        raise UsageError(f"{where}there is no setting {key!r} to give that value") from None


def _as_text(value: Any) -> Any:
    """MONAI evaluates or rewrites strings with these marks, and leaves a ``Path`` alone."""
    if isinstance(value, Mapping):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    return Path(value) if isinstance(value, str) and any(mark in value for mark in "$@%#") else value
