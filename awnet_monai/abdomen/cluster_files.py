"""What ``awnet clusters`` writes for each scan, from a pipeline that ends in ``ClusterMapd``."""

from __future__ import annotations

from pathlib import Path

from awnet_monai.io.images.pictures import write_picture
from awnet_monai.io.study.outputs import Outcome, Output, extension_of
from awnet_monai.report.overlays import draw_clusters

__all__ = ["ClusterPicture", "ClusterVolume"]


class ClusterVolume(Output):
    """Each voxel's cluster, in ``format``."""

    column, needs_network = "clusters", True

    def __init__(self, format: str) -> None:
        self.ending = f"_clusters{extension_of('liver', format)}"

    def __call__(self, outcome: Outcome, path: Path) -> None:
        outcome.subject.write(outcome.data["pred"][0].numpy(), path)


class ClusterPicture(Output):
    """Five axial slices of the scan, and under each its clusters, coloured and numbered."""

    column, ending, needs_network = "picture", "_clusters.png", True

    def __call__(self, outcome: Outcome, path: Path) -> None:
        write_picture(draw_clusters(outcome.data["subject"], outcome.data["pred"][0].numpy()), path)
