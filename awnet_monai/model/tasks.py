"""The two tasks, by the word that the command uses for each."""

from __future__ import annotations

from dataclasses import dataclass

__all__ = ["TASKS", "Task"]


@dataclass(frozen=True)
class Task:
    """A kind of image: its shipped ``bundle``, its ``network``, and the ``structure`` that a model finds by default."""

    bundle: str
    network: str
    structure: str
    axes: int
    images: str


TASKS = {
    "retina": Task("retina_vessel_segmentation", "AttentionWNet2D", "vessels", 2, "fundus photographs"),
    "liver": Task("liver_mri_segmentation", "AttentionWNet3D", "liver", 3, "abdominal MRI"),
}
