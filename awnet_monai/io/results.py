"""results.csv, with a row for each case, and an evaluation's metrics.json."""

from __future__ import annotations

import csv
import json
import statistics
from collections.abc import Mapping, Sequence
from math import isnan, nan
from pathlib import Path
from typing import Any

from awnet_monai.io.atomic import atomic

__all__ = ["METRICS", "RESULTS", "write_metrics", "write_results"]

RESULTS, METRICS = "results.csv", "metrics.json"
_COLUMNS = ("input", "series", "status", "message", "mask", "probability")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_results(rows: Sequence[Mapping[str, Any]], folder: Path) -> None:
    """Write the fixed columns, and then any others in their order of appearance."""
    columns = list(dict.fromkeys([*_COLUMNS, *(column for row in rows for column in row)]))
    with atomic(folder / RESULTS) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({column: _cell(column, value) for column, value in row.items()} for row in rows)


def write_metrics(scores: Sequence[Mapping[str, float]], folder: Path, **more: Mapping[str, float]) -> str:
    """Write each score's mean, least and greatest over the cases where it is defined, and return them as a table."""
    defined = {name: [case[name] for case in scores if not isnan(case[name])] or [nan] for name in scores[0]}
    table = {**more}
    for line, reduce in (("mean", statistics.fmean), ("min", min), ("max", max)):
        table[line] = {name: reduce(values) for name, values in defined.items()}
    content = {line: {name: None if isnan(v) else v for name, v in values.items()} for line, values in table.items()}
    with atomic(folder / METRICS) as partial:
        partial.write_text(json.dumps({"cases": len(scores), **content}, indent=2) + "\n")
    lines = [f"{f'{len(scores)} cases':<12}" + "".join(f"{name:>13}" for name in defined)]
    lines += [f"{line:<12}" + "".join(f"{value:13.4f}" for value in values.values()) for line, values in table.items()]
    return "\n".join(lines)


def _cell(column: str, value: object) -> object:
    """Keep a spreadsheet from running text as a formula, in a way that leaves a path the same path."""
    if isinstance(value, float):
        return "" if isnan(value) else f"{value:.6g}"
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return ("'" if column in ("series", "message") else "./") + value
    return value
