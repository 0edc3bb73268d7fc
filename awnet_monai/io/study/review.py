"""Reviewers' decisions. They come from the report's files or from results.csv, and lapse when the masks change."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from awnet_monai.errors import UsageError
from awnet_monai.io.study.ledger import Ledger
from awnet_monai.io.study.records import Entry, Review

__all__ = ["REVIEW_COLUMNS", "decision_files", "review_cells", "take_decisions", "take_typed"]

REVIEW_COLUMNS = ("review", "review_note")
_MOST_BYTES = 2**28


class _Saved(BaseModel):
    """What the report's page saves."""

    study: str
    decisions: dict[str, Review]


def decision_files(folder: Path, ledger: Ledger) -> list[Path]:
    """Those in ``folder`` that are for this study. Browsers number the later copies."""
    return sorted(folder.glob(f"review-{ledger.summaries.study}*.json"))


def take_decisions(ledger: Ledger, path: Path) -> None:
    """Record each decision in a file of the report's, unless there is a later one."""
    try:
        with path.open("rb") as file:
            saved = _Saved.model_validate_json(file.read(_MOST_BYTES))
    except (OSError, ValidationError) as error:
        raise UsageError(f"{path} cannot be read as the decisions that a report saves") from error
    if saved.study != ledger.summaries.study:
        raise UsageError(f"{path} holds decisions from the report of another folder than {ledger.folder}")
    for case, review in saved.decisions.items():
        if (entry := ledger.entries.get(case)) and review.time > entry.review.time:
            entry.review = review


def take_typed(entry: Entry, row: Mapping[str, str]) -> None:
    """Cells of results.csv that are not as they were written are a decision on the masks that it listed.

    An empty one changes nothing: a spreadsheet that was open meanwhile would save it over a decision.
    """
    listed = entry.listed
    typed = (row.get(name, "").encode(errors="replace").decode().strip().removeprefix("'") for name in REVIEW_COLUMNS)
    decision, note = next(typed) or listed.decision, next(typed) or listed.note
    if (decision.split(), note.split()) != (listed.decision.split(), listed.note.removeprefix("'").split()):
        masks = listed.masks or entry.reviewed()
        entry.review = entry.listed = Review(decision=decision, note=note, masks=masks, time=time.time())


def review_cells(entry: Entry, masks: str) -> dict[str, str]:
    """The two cells for a case whose masks now have this digest."""
    review = entry.review
    if review.masks == masks or not review.decision:
        entry.listed = Review(decision=review.decision, note=review.note, masks=masks)
    else:
        entry.listed = Review(note=f"{review.note} (lapsed: {review.decision})".strip(), masks=masks)
    return dict(zip(REVIEW_COLUMNS, (entry.listed.decision, entry.listed.note), strict=True))
