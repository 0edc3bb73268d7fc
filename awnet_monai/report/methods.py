"""A short paragraph on how a table was made, with the credits that the data's licences ask for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from awnet_monai.model.declaration import Declaration
from awnet_monai.model.tasks import TASKS

__all__ = ["credits_in", "methods_of"]

# A sentence for each kind of measure, by a column that shows that the table has it.
_MEASURES = {
    "volume_ml": "Volumes are counts of voxels on each scan's own grid.",
    "usable_share": "Vessels were measured where the field of view was in focus, well exposed and not hidden.",
    "mean_calibre_px": (
        "Calibre is the full width at half depth of a vessel's profile in the green channel. Tortuosity is arc over "
        "chord for stretches of a twenty-fifth of the field's diameter, and fractal dimension is by box counting."
    ),
    "crae_px": (
        "CRAE and CRVE follow Knudtson et al. (2003), from the six widest vessels on circles between half a disc "
        "diameter and one from the disc's margin."
    ),
}


def methods_of(model: Declaration, records: Collection[Mapping[str, Any]], columns: Collection[str]) -> str:
    """From the provenance ``records`` of a table's rows, and its ``columns``."""
    task, versions = TASKS[model.task], " and ".join(sorted({record["version"] for record in records}))
    weights = sorted({f"{name} {own[:8]}" for record in records for name, own in record["weights_sha256"].items()})
    names = ", ".join(structure.title for structure in model.active)
    if weights:
        made = f"segmented in {task.images} with awnet-monai {versions}, by {task.axes}D attention networks"
        start = [f"These were {made}: {names}. The weights' SHA-256 begin: {', '.join(weights)}.", *model.history.steps]
    else:
        start = [f"Masks from elsewhere were measured with awnet-monai {versions}: {names}."]
    mixed = [f"The rows were made in {len(records)} ways, which the column 'settings' tells apart."] * (
        len(records) > 1
    )
    return " ".join([*start, *(text for column, text in _MEASURES.items() if column in columns), *mixed])


def credits_in(licence: Path) -> list[str]:
    """A bundle's licence lists them."""
    lines = licence.read_text(encoding="utf-8", errors="replace").splitlines() if licence.is_file() else []
    return [line.removeprefix("- ") for line in lines if line.startswith("- ")]
