"""One case of a run: doing what is missing or stale, and measuring whatever the user has corrected."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from awnet_monai.engines import processes
from awnet_monai.engines.cohort.analysis import Analysis
from awnet_monai.engines.cohort.scoring import Scorer, Scores
from awnet_monai.errors import NotForThisTask, Stray, UsageError, cause_of, describe
from awnet_monai.io.atomic import DiskFull
from awnet_monai.io.cases.case import Case
from awnet_monai.io.fingerprint import content_digest, fingerprint
from awnet_monai.io.study.case_files import CaseFiles
from awnet_monai.io.study.ledger import note
from awnet_monai.io.study.outputs import Outcome, Output
from awnet_monai.io.study.records import Entry
from awnet_monai.io.study.study import STRAY, pending
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["Job", "Work"]

_UNCHECKED = "version 0.1 kept no checksum, and this mask is not what the model gives now, so it is taken for an edit"


@dataclass(frozen=True)
class Work:
    """What a run does for each case.

    ``making``, ``measuring`` and ``labelling`` digest its settings for masks, measures and labels. ``provenance`` has
    the cells that trace a row to them.
    """

    folder: Path
    analysis: Analysis
    outputs: Sequence[Output]
    scorer: Scorer | None
    making: str
    measuring: str
    labelling: str
    provenance: Mapping[str, str]


class Job:
    """A ``case``, and its ``entry`` in the ledger, which is kept true at every step."""

    def __init__(self, case: Case, entry: Entry) -> None:
        self.case, self.entry = case, entry
        self._signature, self._content = entry.signature, entry.content

    @property
    def is_another_image(self) -> bool:
        """Whether the input's bytes are not those that the files were made from."""
        return self.entry.content not in ("", self._content)

    def plan(self, work: Work) -> bool:
        """Whether there is anything to do. A row that no longer holds is withdrawn."""
        if self.entry.succeeded:
            with contextlib.suppress(OSError):  # its row will say so
                if not self.case.fault and self._row_holds(files := self._survey(work)):
                    return bool(work.scorer or files.wanted(work.outputs))
            self.entry.row, self.entry.basis = pending("the run that was redoing it did not finish"), ""
        return True

    def run(self, work: Work) -> Scores | None:
        """Leave the entry with its row. Faults become rows here, which frees their arrays."""
        entry, scores, is_done = self.entry, None, False
        try:
            if self.case.fault:
                raise self.case.fault
            while not is_done:  # again, should the user save a mask meanwhile
                is_done, scores = self._attempt(work)
        except Exception as error:
            if isinstance(cause := cause_of(error), UsageError | DiskFull):
                raise cause from None
            files = CaseFiles(work.folder, entry, work.analysis.model)
            files.clear_stale(self.is_another_image)
            status = "skipped" if isinstance(cause, NotForThisTask) else "failed"
            entry.row = {"status": status, "message": describe(error), "edited": "true" * bool(files.edits)}
            entry.row |= {STRAY: True} if isinstance(cause, Stray) else {}
            entry.basis = ""
        note(work.folder, entry, processes.rank())
        return scores

    def _survey(self, work: Work) -> CaseFiles:
        case, entry = self.case, self.entry
        if (signature := fingerprint(case.image)) != self._signature:
            self._signature, self._content = signature, content_digest(case.image)
        if self._content == entry.content:
            entry.signature = signature
        if work.scorer:
            entry.label = fingerprint(
                {name: content_digest(file) for name, file in case.labels.items()}, work.labelling
            )
        given = {name: content_digest(file) for name, file in case.masks.items()}
        entry.given = fingerprint(given) if given else ""
        made = fingerprint(work.making, self._content, content_digest(case.fov), given)
        return CaseFiles(
            work.folder, entry, work.analysis.model, made, fingerprint(work.measuring, entry.label, case.pixel_um)
        )

    def _row_holds(self, files: CaseFiles) -> bool:
        return self.entry.succeeded and (files.basis, files.sums) == (self.entry.basis, self.entry.masks)

    def _attempt(self, work: Work) -> tuple[bool, Scores | None]:
        entry, analysis, files, scores = self.entry, work.analysis, self._survey(work), None
        # The masks' own files serve, unless the row or an output needs the network's word on them.
        row_holds = self._row_holds(files)
        unedited = files.unedited() if row_holds else []
        at_hand = [*unedited, *(file for file in files.edits.values() if row_holds or not file.unchecked)]
        lacking = {structure.name for structure in analysis.model.active}.difference(*(f.holds for f in at_hand))
        wanted = files.wanted(work.outputs)
        if lacking or work.scorer or any(output.needs_network or output.shows_status for output in wanted):
            outcome = analysis.segment(self.case)
            if work.scorer:  # of the model's own masks, and not of the user's corrections
                outcome = replace(outcome, labels=analysis.labels(self.case, outcome.subject, self.case.labels))
                scores = work.scorer(outcome, analysis.measures)
            if files.adopt(outcome):
                files, row_holds = self._survey(work), False
        else:
            outcome = analysis.read(self.case)
            outcome = analysis.corrected(outcome, files.read(outcome.subject, unedited))
        outcome = analysis.corrected(outcome, files.read(outcome.subject, files.edits.values()))
        row, keeps_row = entry.row, row_holds and not scores
        if not keeps_row or any(output.shows_status for output in wanted):
            outcome = replace(outcome, segmentation=analysis.measure(outcome))
        if not keeps_row:
            row = {**self._row(work, files, outcome), **(scores.row if scores else {})}

        def record() -> None:
            note(work.folder, entry, processes.rank())

        if not files.write(outcome, files.wanted(work.outputs), self.is_another_image, record):
            return False, None
        files.clear_stale(self.is_another_image)
        for output in work.outputs:  # of two formats for one column, the later is listed
            entry.files[output.ending] = entry.files.pop(output.ending)
        entry.row, entry.basis, entry.masks = row, files.basis, files.sums
        entry.signature, entry.content = self._signature, self._content
        return True, scores

    def _row(self, work: Work, files: CaseFiles, outcome: Outcome) -> dict[str, Any]:
        model, result = work.analysis.model, outcome.segmentation
        for ending, file in files.edits.items():
            if file.edit != files.sums[ending]:
                file.edit, file.edited_on = files.sums[ending], self.entry.content or self._content
            if file.edited_on != self._content:
                doubt = Doubt("image_changed", f"the image has changed since {Path(file.path).name} was edited")
                result = replace(result, findings=result.findings + Findings(doubts=(doubt,)))
        first, *others = [structure for structure in model.active if structure.name in result.masks] or [model.main]
        notes = [_UNCHECKED] * any(file.unchecked for file in files.edits.values())
        return {
            "status": result.findings.status(first.name),
            "message": "; ".join([*result.doubts, *notes]),
            "reasons": " ".join(result.reasons),
            "edited": "true" * bool(files.edits),
            **({"measured": " ".join(file.name for file in self.case.masks.values())} if self.case.masks else {}),
            **{model.column(other, "status"): result.findings.status(other.name) for other in others},
            **result.measures,
            **work.provenance,
        }
