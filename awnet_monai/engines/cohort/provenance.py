"""What made a row: the version, the weights and the settings."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from monai.utils import ensure_tuple

from awnet_monai import __version__
from awnet_monai.bundle.settings import Chosen
from awnet_monai.engines.cohort.analysis import Analysis

__all__ = ["Provenance"]


class Provenance:
    """The columns ``version``, ``weights`` and ``settings``, and the record that the last one names.

    Args:
        weights: the networks' files, singly or in lists.
        settings: the config's, once it has been checked.
    """

    def __init__(self, weights: Sequence[Path | Sequence[Path]] = (), settings: Chosen | None = None) -> None:
        self.files = [Path(path) for group in weights for path in ensure_tuple(group)]
        self.settings = settings.values if settings else {}

    def of(self, analysis: Analysis, name: str) -> tuple[dict[str, str], Mapping[str, Any]]:
        """A row's cells, and the record. ``name`` is a digest of all that the masks and measures depend on."""
        model, pipeline = analysis.model, analysis.pipeline
        sources = [None, *(structure.source for structure in model.active)]
        used = [path for at, path in enumerate(self.files if pipeline else ()) if not at or path.name in sources]
        sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in used}
        steps = [type(step).__name__ for step in pipeline.steps] if pipeline else []
        record = {
            "version": __version__,
            "libraries": {library: version(library) for library in ("torch", "monai", "numpy")},
            "weights_sha256": sums,
            "settings": self.settings,
            "steps": [step for step in steps if not step.startswith("_")],
            "model": model.model_dump(mode="json", exclude={"history": {"trained", "validated"}}),
        }
        weights = " ".join(f"{file.removesuffix('.pt')}:{digest[:8]}" for file, digest in sums.items())
        return {"version": __version__, "weights": weights, "settings": name}, record
