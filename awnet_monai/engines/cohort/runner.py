"""The batch runner: every case gets its row, whatever happens to the others."""

from __future__ import annotations

import sys
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from monai.engines import Evaluator
from monai.utils import ensure_tuple
from threadpoolctl import threadpool_limits

from awnet_monai import __version__
from awnet_monai.engines import processes
from awnet_monai.engines.cohort.analysis import Analysis
from awnet_monai.engines.cohort.job import Job, Work
from awnet_monai.engines.cohort.provenance import Provenance
from awnet_monai.engines.cohort.scoring import METRICS, Scorer, Totals
from awnet_monai.engines.program import usual_workers
from awnet_monai.engines.progress import progress_bar
from awnet_monai.errors import AwnetError
from awnet_monai.io.cases.case import Case
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.study.claims import claim_files, identify
from awnet_monai.io.study.outputs import Output
from awnet_monai.io.study.records import Entry
from awnet_monai.io.study.results import RESULTS
from awnet_monai.io.study.study import REPLACED, STRAY, Study
from awnet_monai.report.page import Report

__all__ = ["CohortRunner"]

_FAULTS_SHOWN = 10


class CohortRunner(Evaluator):
    """Analyses each case, writes its ``outputs``, and ends with results.csv and a summary.

    A case whose files are up to date is not run again. Under ``torchrun`` the cases are shared among the processes.

    Args:
        dataset: the cases.
        analysis: from a case to its measured masks.
        outputs: the files to write for each case, singly or in lists.
        output_dir: where.
        scorer: compares the masks with the cases' labels.
        report: writes a page of the results.
        workers: cases in hand at once. They share torch's threads, so one is decoded while another is in the network.
            ``auto`` follows the cores and the memory.
        kind: keeps these cases' rows apart from those of the same images in other kinds of run.
        provenance: traces each row to what made it.
    """

    def __init__(
        self,
        dataset: Sequence[Case],
        analysis: Analysis,
        outputs: Sequence[Output | Sequence[Output]],
        output_dir: str | Path,
        scorer: Scorer | None = None,
        report: Report | None = None,
        workers: int | str = "auto",
        kind: str | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        device = analysis.pipeline.device if analysis.pipeline else torch.device("cpu")
        super().__init__(device=device, val_data_loader=[], decollate=False)
        self.dataset, self.analysis, self.scorer, self.report = dataset, analysis, scorer, report
        self.outputs = [output for group in outputs for output in ensure_tuple(group)]
        self.provenance = provenance or Provenance()
        self.output_dir, self.workers = Path(output_dir).expanduser(), workers
        self.kind = kind or (analysis.model.task if analysis.pipeline else f"{analysis.model.task} masks")

    def run(self) -> None:  # type: ignore[override]
        """Raises at the end if any case failed, or if there was none to run."""
        processes.join_processes(self.state.device)
        analysis, first = self.analysis, processes.rank() == 0
        cases = list(self.dataset) if first else []
        making = fingerprint(__version__, analysis.pipeline.fingerprint() if analysis.pipeline else analysis.labels)
        others = fingerprint(analysis.measures), fingerprint(analysis.labels)
        cells, self._record = self.provenance.of(analysis, "s" + fingerprint(making, others[0])[:10])
        self._work = Work(self.output_dir, analysis, self.outputs, self.scorer, making, *others, cells)
        self._totals = Totals()
        with processes.holding(self.output_dir):
            study, entries, pending = self._plan(cases) if first else (None, [], [])
            share = processes.from_first(pending)[processes.rank() :: processes.world_size()]
            try:
                self._run_share(share)
            except KeyboardInterrupt:
                if study and processes.world_size() == 1:
                    study.update()
                raise
            shares = processes.from_all(([job.entry for job in share], self._totals))
            processes.leave_processes()
            if study:
                study.ledger.entries.update({entry.id: entry for own, _ in shares for entry in own})
                for _, totals in shares[1:]:
                    self._totals.add(totals.values, totals.counts, totals.seen, totals.pairs)
                self._summarise(study)
                own = [study.ledger.entries[entry.id] for entry in entries]
                self._conclude(_without_strays(own), len(entries) - len(pending))

    def _plan(self, cases: list[Case]) -> tuple[Study, list[Entry], list[Job]]:
        scorer, model = self.scorer, self.analysis.model
        summaries = [self.report and self.report.name, scorer and METRICS, scorer and scorer.figure]
        study = Study(self.output_dir, [name for name in summaries if isinstance(name, str)])
        study.ledger.summaries.provenance.setdefault(self._work.provenance["settings"], dict(self._record))
        entries = identify(study.ledger, cases, self.kind, model.main.name)
        claim_files(study.ledger, cases, entries, self.outputs)
        pending = [job for job in map(Job, cases, entries) if job.plan(self._work)]
        if changed := sum(job.is_another_image for job in pending):
            kept = self.output_dir / REPLACED
            print(f"{changed} of the inputs have changed. Their earlier files and rows stay in {kept}", file=sys.stderr)
        if pending:
            study.update(keep_table=changed > 0)
        return study, entries, pending

    def _run_share(self, share: list[Job]) -> None:
        if not share:
            return
        threads = torch.get_num_threads()
        workers = min(usual_workers() if self.workers == "auto" else int(self.workers), len(share), threads)
        pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
        self._bar = progress_bar("segmenting" if self.analysis.pipeline else "measuring", "case", len(share))
        self.data_loader, self.state.epoch_length = self._submit(pool, share, 2 * workers), len(share)
        try:
            with threadpool_limits(1, "blas"):  # NumPy's idle threads would spin on the other workers' cores
                super().run()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
            self._bar.close()

    def _submit(self, pool: ThreadPoolExecutor, share: list[Job], most: int) -> Iterator[tuple[Job, Future[Any]]]:
        """Keep a few cases ahead of the engine, and no more, so that memory does not grow with the cohort."""
        ahead: deque[tuple[Job, Future[Any]]] = deque()
        for job in share:
            ahead.append((job, pool.submit(job.run, self._work)))
            if len(ahead) > most:
                yield ahead.popleft()
        yield from ahead

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        job, future = batchdata
        if scores := future.result():
            self._totals.add([scores.values], scores.counts, {scores.seen: 1}, [scores.pairs])
        self._bar.update()
        return dict(job.entry.row)

    def _summarise(self, study: Study) -> None:
        rows, table = study.update(), ""
        if self.scorer and self._totals.values:
            with study.summary(METRICS, of_scores=True) as path:
                print(table := self.scorer.summarise(self._totals, path))
            if self.scorer.figure:
                with study.summary(self.scorer.figure, of_scores=True) as path:
                    self.scorer.draw(self._totals, path)
        if self.report:
            with study.summary(self.report.name) as path:
                self.report(rows, table, study.ledger, path)

    def _conclude(self, entries: list[Entry], reused: int) -> None:
        counts = Counter(entry.row["status"] for entry in entries)
        for status in ("failed", "doubtful") if counts["skipped"] < len(entries) else ("skipped",):
            for entry in [entry for entry in entries if entry.row["status"] == status][:_FAULTS_SHOWN]:
                print(f"{status}: {entry.input} {entry.series}".rstrip() + f": {entry.row['message']}", file=sys.stderr)
        tally = ", ".join(f"{counts[status]} {status}" for status in ("ok", "doubtful", "failed", "skipped"))
        edited = sum(bool(entry.row.get("edited")) for entry in entries)
        remarks = ", ".join(f"{n} {text}" for n, text in ((reused, "done earlier"), (edited, "edited and kept")) if n)
        page = self.output_dir / (self.report.name if self.report else RESULTS)
        summary = f"{tally}{f' ({remarks})' if remarks else ''}. See {page}"
        if counts["skipped"] == len(entries):
            raise AwnetError(f"the input holds no image for this task: {summary}")
        if counts["failed"]:
            raise AwnetError(summary)
        print(summary, file=sys.stderr)


def _without_strays(entries: list[Entry]) -> list[Entry]:
    """The stray files are summed up in one line, unless there is nothing else."""
    strays = [entry for entry in entries if entry.row.get(STRAY)]
    if len(strays) in (0, len(entries)):
        return entries
    examples, counts = {e.row["message"]: e.input for e in reversed(strays)}, Counter(e.row["message"] for e in strays)
    kinds = "; ".join(f"{count} × {cause} ({examples[cause]})" for cause, count in counts.most_common())
    print(f"Files with no row: {kinds}", file=sys.stderr)
    return [entry for entry in entries if not entry.row.get(STRAY)]
