"""Showing a training run: a progress bar, and the writer for MONAI's ``TensorBoardStatsHandler``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events

from awnet_monai.engines import processes
from awnet_monai.engines.progress import progress_bar

__all__ = ["LogWriter", "show_progress"]


def show_progress(engine: Engine, name: str, steps: int) -> None:
    """One bar for all the ``steps`` of a run that has just started, with the latest of each metric."""
    bar, shown = progress_bar(name, "step", steps, engine.state.iteration), {}

    def show_metrics() -> None:
        shown.update({key: f"{value:.4g}" for key, value in engine.state.metrics.items() if isinstance(value, float)})
        bar.set_postfix(shown, refresh=False)

    engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: bar.update())
    engine.add_event_handler(Events.EPOCH_COMPLETED, show_metrics)
    engine.add_event_handler(Events.COMPLETED, lambda: bar.close())


class LogWriter:
    """A ``SummaryWriter`` that makes ``log_dir`` only once there is something to log, and only in the first process."""

    def __init__(self, log_dir: str | Path) -> None:
        self.log_dir = log_dir
        self._writer: Any = None

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        if processes.rank() == 0:
            from torch.utils.tensorboard import SummaryWriter  # slow to import

            # A resumed run's points replace those that came after its checkpoint.
            self._writer = self._writer or SummaryWriter(str(self.log_dir), purge_step=step)
            self._writer.add_scalar(tag, value, step)

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()
