"""The batch runner: every case gets its row, whatever happens to the others."""

from __future__ import annotations

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from monai.engines import Evaluator

from awnet_monai import __version__
from awnet_monai.engines import processes
from awnet_monai.engines.pipeline import Pipeline
from awnet_monai.engines.progress import progress_bar
from awnet_monai.errors import AwnetError, NotForThisTask, UsageError, cause_of, describe
from awnet_monai.io import ledger
from awnet_monai.io.atomic import DiskFull, atomic
from awnet_monai.io.cases import Case
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.outputs import Output
from awnet_monai.io.results import RESULTS, write_results
from awnet_monai.report.page import Report

__all__ = ["CohortRunner", "Scorer"]

Row = dict[str, Any]

_FAULTS_SHOWN = 10


class Scorer(Protocol):
    """Compares masks with labels. ``files`` names what ``summarise`` writes."""

    files: Sequence[str]

    def __call__(self, data: Case) -> tuple[dict[str, float], np.ndarray]:
        """A case's scores, and counts that are summed over the cohort."""

    def summarise(self, scores: Sequence[dict[str, float]], counts: np.ndarray, folder: Path) -> str:
        """Write the cohort's scores, and return them as text."""


class CohortRunner(Evaluator):
    """Runs ``pipeline`` on each case, writes its ``outputs``, and ends with results.csv and a summary.

    A case whose files are up to date is not run again. Under ``torchrun`` the cases are shared among the processes.

    Args:
        dataset: lists the cases.
        pipeline: from a case to its mask.
        outputs: the files to write for each case.
        output_dir: where.
        report: writes a page of the results.
        workers: cases in hand at once. They share torch's threads, so one is decoded while another is in the network.
    """

    def __init__(
        self,
        dataset: Callable[[], list[Case]],
        pipeline: Pipeline,
        outputs: Sequence[Output],
        output_dir: str | Path,
        report: Report | None = None,
        workers: int = 2,
    ) -> None:
        if not isinstance(workers, int) or workers < 1:
            raise UsageError(f"workers must be a whole number from 1 up, not {workers!r}")
        super().__init__(device=pipeline.device, val_data_loader=[], decollate=False)
        self.dataset, self.pipeline, self.outputs, self.workers = dataset, pipeline, outputs, workers
        self.output_dir, self.report = Path(str(output_dir)).expanduser(), report

    def run(self, cases: list[Case] | None = None, scorer: Scorer | None = None) -> None:  # type: ignore[override]
        """Run ``cases``, or else the dataset's. Raises at the end if any failed, or if there was none to run."""
        processes.join_processes(self.pipeline.device)
        first, self._scorer = processes.rank() == 0, scorer
        self._rows, pending = processes.from_first(
            self._plan(self.dataset() if cases is None else cases) if first else ({}, [])
        )
        reused = sum(row["status"] in ("ok", "doubtful") for row in self._rows.values())
        share = pending[processes.rank() :: processes.world_size()]
        self._scores: list[dict[str, float]] = []
        self._counts: Any = 0
        try:
            self._run_share(share)
        except KeyboardInterrupt:
            if processes.world_size() == 1:
                write_results([row for _, row in sorted(self._rows.items())], self.output_dir)
            raise
        shares = processes.from_all((self._rows, self._scores, self._counts))
        processes.leave_processes()
        if first:
            rows = [row for _, row in sorted({at: row for rows, _, _ in shares for at, row in rows.items()}.items())]
            write_results(rows, self.output_dir)
            table = ""
            if scorer and (scores := [score for _, scores, _ in shares for score in scores]):
                total: Any = sum(counts for _, _, counts in shares)
                print(table := scorer.summarise(scores, total, self.output_dir))
            if self.report:
                self.report(rows, table, self.output_dir)
            self._conclude(rows, reused)

    def _plan(self, cases: list[Case]) -> tuple[dict[int, Row], list[tuple[int, Case, ledger.Entry]]]:
        """The rows that are known already, and the cases to run, each under its place in results.csv."""
        rows = {at: _fault_row(case, case["fault"]) for at, case in enumerate(cases) if "fault" in case}
        sound = {at: case for at, case in enumerate(cases) if "fault" not in case}
        settings = fingerprint(__version__, self.pipeline.fingerprint(), self.outputs, self._scorer)
        stamps = [fingerprint(settings, case["image"], case.get("fov"), case.get("label")) for case in sound.values()]
        endings, own = [output.ending for output in self.outputs], [RESULTS, *getattr(self._scorer, "files", ())]
        own += [self.report.name] if self.report else []
        entries = ledger.claim(self.output_dir, list(sound.values()), stamps, endings, own)
        pending = []
        for (at, case), entry in zip(sound.items(), entries, strict=True):
            if "row" in entry and not self._scorer:
                rows[at] = {**entry["row"], "input": case["input"]}
            else:
                pending.append((at, case, entry))
        return rows, pending

    def _run_share(self, share: list[tuple[int, Case, ledger.Entry]]) -> None:
        if not share:
            return
        threads = torch.get_num_threads()
        workers = min(self.workers, len(share), threads)
        pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
        self._bar = progress_bar("segmenting", "case", len(share))
        self.data_loader, self.state.epoch_length = self._submit(pool, share), len(share)
        try:
            super().run()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
            self._bar.close()

    def _submit(self, pool: ThreadPoolExecutor, share: list[tuple[int, Case, ledger.Entry]]) -> Iterator[Any]:
        """Keep a few cases ahead of the engine, and no more, so that memory does not grow with the cohort."""
        ahead: deque[tuple[int, Case, ledger.Entry, Future[Any]]] = deque()
        for at, case, entry in share:
            ahead.append((at, case, entry, pool.submit(self._run_case, case, entry["name"])))
            if len(ahead) > 2 * self.workers:
                yield ahead.popleft()
        yield from ahead

    def _run_case(self, case: Case, name: str) -> tuple[Row, Any]:
        """Its row, and its scores if there is a scorer. Faults become rows here, which frees their arrays."""
        try:
            data = self.pipeline(case)
            row = _row(case, "doubtful" if data.get("doubts") else "ok", "; ".join(data.get("doubts", ())))
            for output in self.outputs:
                with atomic(self.output_dir / (name + output.ending)) as partial:
                    output(data, partial)
                row[output.column] = name + output.ending
            return {**row, **data.get("measures", {})}, self._scorer and self._scorer(data)
        except Exception as error:
            if isinstance(cause := cause_of(error), UsageError | DiskFull):
                raise cause from None
            return _fault_row(case, error), None

    def _iteration(self, engine: Any, batchdata: Any) -> Row:
        at, _, entry, future = batchdata
        row, scored = future.result()
        if scored:
            self._scores.append(scored[0])
            self._counts = self._counts + scored[1]
            row.update(scored[0])
        if row["status"] in ("ok", "doubtful"):
            ledger.record(self.output_dir, {**entry, "row": row}, processes.rank())
        self._rows[at] = row
        self._bar.update()
        return dict(row)

    def _conclude(self, rows: list[Row], reused: int) -> None:
        counts = Counter(row["status"] for row in rows)
        shown = ("failed", "doubtful") if counts["skipped"] < len(rows) else ("skipped",)
        for status in shown:
            for row in [row for row in rows if row["status"] == status][:_FAULTS_SHOWN]:
                print(f"{status}: {row['input']} {row['series']}".rstrip() + f": {row['message']}", file=sys.stderr)
        tally = ", ".join(f"{counts[status]} {status}" for status in ("ok", "doubtful", "failed", "skipped"))
        page = self.output_dir / (self.report.name if self.report else RESULTS)
        summary = f"{tally}{f' ({reused} done earlier)' if reused else ''}. See {page}"
        if counts["skipped"] == len(rows):
            raise AwnetError(f"the input holds no image for this task: {summary}")
        if counts["failed"]:
            raise AwnetError(summary)
        print(summary, file=sys.stderr)


def _row(case: Case, status: str, message: str) -> Row:
    return {"input": case["input"], "series": case["series"], "status": status, "message": message}


def _fault_row(case: Case, error: BaseException) -> Row:
    return _row(case, "skipped" if isinstance(cause_of(error), NotForThisTask) else "failed", describe(error))
