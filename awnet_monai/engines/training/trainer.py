"""The training engine that every stage of both bundles runs on."""

from __future__ import annotations

import copy
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import monai.engines
import torch
from ignite.engine import Events
from ignite.metrics import Average
from torch import nn

from awnet_monai.engines import processes
from awnet_monai.engines.training.log import show_progress
from awnet_monai.engines.training.muon import Muon
from awnet_monai.engines.training.samples import BatchStream, SampleSet
from awnet_monai.errors import AwnetError, UsageError
from awnet_monai.format1.checkpoint import continues
from awnet_monai.inference.precision import autocast, channels_last, lay_out
from awnet_monai.io.atomic import keep_aside
from awnet_monai.io.fingerprint import case_digests, fingerprint
from awnet_monai.model.weights import FORMAT, load_tensors, save_tensors

__all__ = ["Trainer"]

Objective = Callable[[Any, Mapping[str, torch.Tensor]], torch.Tensor]

_MAX_GRADIENT_NORM = 5.0


class Trainer(monai.engines.Trainer):
    """Seeded, resumable training in mixed precision, alone or under ``DistributedDataParallel``.

    ``checkpoint`` is rewritten after each epoch. A run with the same starting weights, data and recipe carries on
    from it, to the same result as if it had never stopped; any other run sets it aside. ``run`` leaves the network
    with the weights that validated best, or with the last where there is no validation.

    Args:
        device: where to train.
        max_epochs: how many epochs.
        epoch_length: steps in each.
        network: the network, with its starting weights.
        objective: gives the loss of the network on a batch.
        dataset: the training cases.
        batch_size: samples in a step, in each process.
        schedule: the learning rate, from the epoch and ``max_epochs``.
        checkpoint: the file to resume from.
        weight_decay: AdamW's. With 0 the optimiser is plain Adam.
        optimizer: ``adamw``, or ``muon``, which needs several times fewer steps.
        validator: run every ``val_interval`` epochs and after the last, on a ``OneByOne``. Its key metric decides.
        val_interval: see ``validator``.
        settle_batches: before validation and at the end, BatchNorm's statistics are measured anew on this many
            batches, or on an epoch's if that is fewer. The running ones are noisy when batches are small.
        handlers: MONAI or ignite handlers. ``state.metrics`` has each epoch's mean loss, rate and validation.
        precision: ``auto``, ``float32`` or ``bfloat16``.
        num_workers: processes that prepare batches. ``auto`` is 4 on a GPU, and otherwise none.
        seed: decides the batches and the dropout.
        name: on its progress bar.
    """

    def __init__(
        self,
        *,
        device: torch.device | str,
        max_epochs: int,
        epoch_length: int,
        network: nn.Module,
        objective: Objective,
        dataset: SampleSet,
        batch_size: int,
        schedule: Callable[[float, int], float],
        checkpoint: str | Path,
        weight_decay: float = 0.0,
        optimizer: str = "adamw",
        validator: monai.engines.Evaluator | None = None,
        val_interval: int = 1,
        settle_batches: int = 0,
        handlers: Sequence[Any] | None = None,
        precision: str = "auto",
        num_workers: int | str = 0,
        seed: int = 0,
        name: str = "training",
    ) -> None:
        counts = {"epochs": max_epochs, "epoch_length": epoch_length, "batch_size": batch_size}
        for setting, count in {**counts, "val_interval": val_interval}.items():
            if not isinstance(count, int) or count < 1:
                raise UsageError(f"{setting} must be a whole number from 1 up, not {count!r}")
        super().__init__(device, max_epochs, [], epoch_length, decollate=False)
        self.network, self.objective, self.dataset, self.batch_size = network, objective, dataset, batch_size
        self.schedule, self.checkpoint, self.weight_decay = schedule, Path(checkpoint), weight_decay
        self.validator, self.val_interval = validator, val_interval
        self.precision, self.seed, self.is_muon = precision, seed, optimizer == "muon"
        self.num_workers = 4 * (self.state.device.type == "cuda") if num_workers == "auto" else int(num_workers)
        self.settle_batches = min(settle_batches, epoch_length)
        self._best: dict[str, Any] | None = None
        Average(operator.itemgetter("loss"), self.state.device).attach(self, "loss")
        self.add_event_handler(Events.EPOCH_COMPLETED, self._end_epoch)
        self._register_handlers(handlers or ())
        # After the handlers' own start, since one of them may load the starting weights.
        self.add_event_handler(Events.STARTED, self.set_up)
        self.add_event_handler(Events.STARTED, show_progress, name, self.steps)

    @property
    def steps(self) -> int:
        return int(self.state.max_epochs * self.state.epoch_length)

    @property
    def held_out(self) -> SampleSet | None:
        """The cases to validate on, if there are any."""
        loader: Any = self.validator and self.validator.data_loader
        return (loader and loader.dataset) or None

    def run(self) -> None:  # type: ignore[override]
        processes.join_processes(self.state.device)
        if not len(self.dataset):
            raise UsageError("there are no cases to train on")
        self.dataset.load()
        if self.validator and self.held_out:
            self.held_out.load()
            self.validator.state.epoch_length = len(self.held_out)
        super().run()
        self.network.load_state_dict(processes.from_first(self._best["weights"] if self._best else self._weights()))

    def set_up(self) -> None:
        """Make the optimiser and the stream of batches, from the checkpoint if it is this run's."""
        state = self.state
        recipe = (
            state.epoch_length,
            self.batch_size,
            self.schedule,
            self.weight_decay,
            self.seed,
            self.network.arguments,
            self.is_muon,
            self.dataset.balance,
        )
        transforms = (self.dataset.prepare, self.dataset.transform)
        data = [case_digests(case) for case in self.dataset.cases]
        self._run_id = fingerprint(self._weights(), data, transforms, self.objective, recipe)
        lay_out(self.network.to(state.device))
        self.optimizer = (
            Muon(self.network, self.weight_decay)
            if self.is_muon
            else torch.optim.AdamW(self.network.parameters(), weight_decay=self.weight_decay, fused=True)
        )
        if saved := processes.from_first(self._resumable() if processes.rank() == 0 else None):
            self.network.load_state_dict(saved["weights"])
            self.optimizer.load_state_dict(saved["optimizer"])
            self._best, state.epoch, state.iteration = (
                saved["best"],
                saved["epoch"],
                saved["epoch"] * state.epoch_length,
            )
        self._step: nn.Module = _Step(self.network, self.objective).train()
        if processes.world_size() > 1:
            self._step = nn.parallel.DistributedDataParallel(self._step)
        self._stream = BatchStream(self.dataset, self.batch_size, (self.seed, processes.rank()))
        steps = range(state.iteration, self.steps)
        self.set_data(torch.utils.data.DataLoader(self._stream, None, sampler=steps, num_workers=self.num_workers))

    def _resumable(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        saved: dict[str, Any] = load_tensors(self.checkpoint)
        if saved.get("format", 1) == 1 and not self.is_muon and continues(saved, self):
            saved["run"] = self._run_id
        if saved["run"] == self._run_id and saved["epoch"] <= self.state.max_epochs:
            print(f"Resuming after epoch {saved['epoch']} from {self.checkpoint}", file=sys.stderr)
            return saved
        kept = keep_aside(self.checkpoint)
        self.checkpoint.unlink()
        print(f"Starting afresh. The checkpoint of a run with other data or settings is now {kept}", file=sys.stderr)
        return None

    def _iteration(self, engine: Any, batchdata: dict[str, torch.Tensor]) -> dict[str, float]:
        state = self.state
        torch.manual_seed(hash((self.seed, processes.rank(), state.iteration)))
        rate = self.schedule((state.iteration - 0.5) / state.epoch_length, state.max_epochs)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.zero_grad()
        with autocast(state.device, self.precision):
            loss = self._step({key: channels_last(value.to(state.device)) for key, value in batchdata.items()})
        loss.backward()
        if not (loss + nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)).isfinite():
            kept = f"the last good checkpoint is {self.checkpoint}" if self.checkpoint.exists() else "nothing was saved"
            raise AwnetError(f"the loss is not finite at step {state.iteration}; {kept}. Try a lower learning_rate")
        with autocast(state.device, self.precision):
            self.optimizer.step()
        state.metrics["learning_rate"] = rate
        return {"loss": loss.item()}

    def _end_epoch(self) -> None:
        state = self.state
        due = state.epoch % self.val_interval == 0 or state.epoch == state.max_epochs
        for name in self.validator.state.metrics if self.validator else ():
            state.metrics.pop(name, None)
        if due and self.settle_batches:
            images = (self._stream[step]["image"].to(state.device) for step in range(self.settle_batches))
            with autocast(state.device, self.precision):
                torch.optim.swa_utils.update_bn(map(channels_last, images), self.network)
        if due and self.validator and self.held_out:
            self.validator.run(state.epoch)
            state.metrics.update(self.validator.state.metrics)
            score = state.metrics[self.validator.state.key_metric_name]
            if self._best is None or score >= self._best["score"]:
                self._best = {"score": score, "weights": copy.deepcopy(self._weights())}
        if processes.rank() == 0:
            progress = {"format": FORMAT, "run": self._run_id, "epoch": state.epoch, "best": self._best}
            save_tensors(
                {**progress, "weights": self._weights(), "optimizer": self.optimizer.state_dict()}, self.checkpoint
            )

    def _weights(self) -> dict[str, torch.Tensor]:
        return {name: tensor.cpu() for name, tensor in self.network.state_dict().items()}


class _Step(nn.Module):
    """The objective as one ``forward``, which is the only call that ``DistributedDataParallel`` follows."""

    def __init__(self, network: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.network, self.objective = network, objective

    def forward(self, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        return self.objective(self.network, batch)
