"""report.html: one page that works offline, for reviewing a cohort."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from awnet_monai.io.study.ledger import Ledger
from awnet_monai.io.study.records import Entry
from awnet_monai.model.declaration import Declaration
from awnet_monai.report.methods import credits_in, methods_of
from awnet_monai.segmentation import is_repeat

__all__ = ["Report"]

_TEXTS = ("case", "input", "series", "status", "message", "reasons", "edited", "eye", "preview", "view")
_SIZES = ("size_x", "size_y", "size_z")
_HEADLINES = ("confidence", "f1", "dice", "mean_calibre_px", "tortuosity", "crae_px", "crve_px", "avr", "usable_share")


class Report:
    """Writes the page for ``model`` from the rows of results.csv. It shows the pictures that they list.

    The methods paragraph has the credits of the bundle's ``licence``.
    """

    name = "report.html"

    def __init__(self, model: Declaration, licence: str | Path | None = None) -> None:
        self.model, self.licence = model, licence

    def __call__(self, rows: Sequence[Mapping[str, Any]], scores: str, ledger: Ledger, path: Path) -> None:
        """``scores`` is an evaluation's table, as text."""
        import jinja2

        numbers = {key: None for row in rows for key, value in row.items() if isinstance(value, int | float)}
        main = self.model.main
        headlines = [
            name
            for name in numbers
            if name in (*_HEADLINES, main.size_column, f"{main.name}_density") or name.endswith("_ml")
        ]
        measures = [
            *headlines,
            *(name for name in numbers if name not in (*headlines, *_SIZES) and not is_repeat(name)),
        ]
        cases = [_case(row, measures, ledger.entries.get(row.get("case", ""))) for row in rows]
        used = {row.get("settings") for row in rows}
        records = [record for name, record in ledger.summaries.provenance.items() if name in used]
        has_networks = any(record["weights_sha256"] for record in records)
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        page = templates.get_template("report.html").render(
            title=self.model.title.capitalize(),
            scores=scores,
            methods=methods_of(self.model, records, numbers) if records else "",
            credits=credits_in(Path(self.licence)) if self.licence and has_networks else [],
            cohort={
                "study": ledger.summaries.study,
                "measures": measures,
                "headlines": len(headlines) or len(measures),
                "cases": cases,
            },
        )
        path.write_text(page, encoding="utf-8", errors="replace")


def _case(row: Mapping[str, Any], measures: Sequence[str], entry: Entry | None) -> dict[str, Any]:
    case = {key: row.get(key, "") for key in _TEXTS} | {"values": [_number(row.get(name)) for name in measures]}
    if entry:
        case |= {"masks": entry.listed.masks, "review": entry.review.model_dump() if entry.review.time else None}
    return case


def _number(value: object) -> float | None:
    return float(f"{value:.5g}") if isinstance(value, int | float) and math.isfinite(value) else None
