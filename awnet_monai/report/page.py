"""report.html: one page that works offline, for checking a cohort's masks by eye."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from awnet_monai.model.declaration import Declaration

__all__ = ["Report"]

_TEXTS = ("input", "series", "status", "message", "edited", "preview", "errors")


class Report:
    """Writes the page for ``model`` from the rows of results.csv. It shows the pictures that they list."""

    name = "report.html"

    def __init__(self, model: Declaration) -> None:
        self.model = model

    def __call__(self, rows: Sequence[Mapping[str, Any]], scores: str, path: Path) -> None:
        """``scores`` is an evaluation's table, as text."""
        import jinja2

        measures = list({key: None for row in rows for key, value in row.items() if isinstance(value, int | float)})
        cases = [
            {**{key: row.get(key, "") for key in _TEXTS}, "values": [_number(row.get(name)) for name in measures]}
            for row in rows
        ]
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        page = templates.get_template("report.html").render(
            title=self.model.title.capitalize(),
            structures=self.model.active,
            scores=scores,
            has_errors=any(case["errors"] for case in cases),
            cohort={"measures": measures, "cases": cases},
        )
        path.write_text(page, encoding="utf-8", errors="replace")


def _number(value: object) -> float | None:
    return float(f"{value:.6g}") if isinstance(value, int | float) and math.isfinite(value) else None
