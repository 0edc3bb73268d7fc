"""report.html: one page that works offline, for checking a cohort's masks by eye."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from awnet_monai.io.atomic import atomic

__all__ = ["Report"]


@dataclass(frozen=True)
class Report:
    """Writes the page from the rows of results.csv. It shows the pictures that ``Preview`` wrote."""

    title: str
    name: str = "report.html"

    def __call__(self, rows: Sequence[Mapping[str, Any]], scores: str, folder: Path) -> None:
        """``scores`` is an evaluation's table, as text. With one, each picture has a third layer, its errors."""
        import jinja2

        measures = list({key: None for row in rows for key, value in row.items() if isinstance(value, int | float)})
        cases = [
            {
                **{key: row.get(key, "") for key in ("input", "series", "status", "message", "preview")},
                "values": [_number(row.get(name, math.nan)) for name in measures],
            }
            for row in rows
        ]
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        cohort = {"measures": measures, "cases": cases, "layers": 3 if scores else 2}
        page = templates.get_template("report.html").render(title=self.title, scores=scores, cohort=cohort)
        with atomic(folder / self.name) as partial:
            partial.write_text(page, encoding="utf-8")


def _number(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None
