"""Format 1's weights had one structure, and a few loose settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from awnet_monai.model.declaration import Declaration, declare

__all__ = ["declaration_of"]


def declaration_of(task: str, settings: Mapping[str, Any]) -> Declaration:
    """What those ``settings`` declare. They do not say which images the weights saw."""
    is_unnamed = "clusters" in settings and settings["clusters"] is None
    return declare(task, **{**settings, **({"clusters": []} if is_unnamed else {})})
