"""A table for each photo, with a row for each vessel segment."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.io.images.subjects import Photo
from awnet_monai.io.study.outputs import Outcome, Output
from awnet_monai.io.study.results import Table
from awnet_monai.retina.geometry import Tree
from awnet_monai.retina.measures import PhotoMeasures
from awnet_monai.retina.survey import Survey

__all__ = ["SegmentTable"]


class SegmentTable(Output):
    """The segments of each tree, between forks and ends, as ``measures`` sees them."""

    column, ending = "segments", "_segments.csv"

    def __init__(self, measures: PhotoMeasures) -> None:
        self.measures = measures

    def __call__(self, outcome: Outcome, path: Path) -> None:
        assert isinstance(outcome.subject, Photo)
        survey, rows = self.measures.survey(outcome.subject, outcome.segmentation.masks), []
        for name in (s.name for s in self.measures.model.active if s.shape == "tree" and s.name in survey.masks):
            columns = _columns(survey, survey.tree(name))
            values = zip(*(column.tolist() for column in columns.values()), strict=True)
            rows += [{"structure": name, **dict(zip(columns, own, strict=True))} for own in values]
        path.write_bytes(Table.of(rows, ["structure"]).content())


@np.errstate(invalid="ignore", divide="ignore")
def _columns(survey: Survey, tree: Tree) -> dict[str, Any]:
    graph = tree.graph
    start, end = (tree.places[graph.ends] + survey.origin).T
    calibre = graph.total(np.nan_to_num(tree.calibre)) / graph.total(np.isfinite(tree.calibre))
    return {
        "segment": 1 + np.arange(len(start)),
        **{"start_x": start.real, "start_y": start.imag, "end_x": end.real, "end_y": end.imag},
        **survey.lengths("length", tree.arcs),
        **survey.lengths("calibre", calibre),
        "tortuosity": np.where(tree.chords > 0, tree.arcs / tree.chords, np.nan),
        **({"from_disc_dd": survey.disc.reach(tree.places[graph.ends.sum(1) // 2])} if survey.disc else {}),
    }
