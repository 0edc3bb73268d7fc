"""Showing a training run: a progress bar with the time left, and TensorBoard."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events

from awnet_monai.engines import processes
from awnet_monai.engines.progress import progress_bar

__all__ = ["TrainingLog"]


class TrainingLog:
    """A handler that logs each epoch's mean loss, learning rate and validation Dice, from the first process only."""

    def __init__(self, log_dir: str | Path, name: str = "training") -> None:
        self.log_dir, self.name = Path(log_dir), name
        self._losses: list[float] = []
        self._shown: dict[str, str] = {}

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED(event_filter=self._is_first), self._open)

    def _is_first(self, engine: Engine, epoch: int) -> bool:
        return processes.rank() == 0 and not engine.has_event_handler(self._step)

    def _open(self, engine: Any) -> None:
        from torch.utils.tensorboard import SummaryWriter  # slow to import

        state = engine.state
        self._writer = SummaryWriter(str(self.log_dir), purge_step=state.epoch)
        self._bar = progress_bar(self.name, "step", state.max_epochs * state.epoch_length, state.iteration)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._epoch)
        engine.add_event_handler(Events.COMPLETED, self._close)

    def _step(self, engine: Any) -> None:
        self._losses.append(engine.state.output["loss"])
        self._bar.update()

    def _epoch(self, engine: Any) -> None:
        scalars = {"loss": sum(self._losses) / len(self._losses), **engine.state.metrics}
        self._losses.clear()
        self._shown.update({name: f"{value:.4f}" for name, value in scalars.items()})
        self._bar.set_postfix(self._shown, refresh=False)
        for name, value in {**engine.state.output, **scalars}.items():
            self._writer.add_scalar(name, value, engine.state.epoch)
        self._writer.flush()

    def _close(self) -> None:
        self._bar.close()
        self._writer.close()
