"""Reading a config's YAML."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from awnet_monai.errors import UsageError

__all__ = ["read_yaml"]


def read_yaml(path: Path) -> dict[str, Any]:
    """A file of ``name: value`` lines, with no name repeated."""
    if not path.is_file():
        raise UsageError(f"{path}: no such config")
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UsageError(f"{path}: a config holds lines of `name: value`")
    return {str(key): value for key, value in content.items()}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[Any, Any] = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is repeated", problem_mark=node.start_mark)
        return mapping


# PyYAML would take 1e-3 for text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789"))
