"""Training as a list of stages, which a config gives in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from awnet_monai.bundle.publishing import Publisher
from awnet_monai.engines import processes
from awnet_monai.engines.training.plan import Plan
from awnet_monai.engines.training.samples import SampleSet
from awnet_monai.engines.training.trainer import Trainer
from awnet_monai.errors import InputError
from awnet_monai.io.cases.case import Case
from awnet_monai.model.declaration import Declaration, History

__all__ = ["Fit", "Progress", "Stage", "Training"]


@dataclass
class Progress:
    """What the stages hand on.

    Attributes:
        model: the one being trained.
        cases: the training cases, with whatever labels they have by now.
        history: what the stages so far have learnt from.
        start: where the first masks of unlabelled cases come from.
        chosen: the clusters that the user has named.
        clusters: the W-Net and its declaration, once it is trained.
        stopped: the user has something to do before the next stage.
    """

    model: Declaration
    cases: list[Case]
    history: History = History(complete=True)
    start: Literal["labels", "weights", "clusters"] = "labels"
    chosen: Any = None
    clusters: tuple[Any, Declaration] | None = None
    stopped: bool = False

    @property
    def unlabelled(self) -> bool:
        return not all(case.labels for case in self.cases)

    def add_step(self, sentence: str) -> None:
        self.history += History(steps=(sentence,), complete=True)


class Stage:
    """A step of training."""

    def applies(self, progress: Progress) -> bool:
        """Whether a training that starts like this needs it."""
        return True

    def check(self, progress: Progress) -> None:
        """Raise now for whatever would go wrong after the long wait."""

    def run(self, progress: Progress) -> None:
        raise NotImplementedError


class Training:
    """Runs ``stages`` on the cases of ``trainer``, as ``plan`` says, holding the folder that ``publish`` writes to.

    ``start`` first settles how it begins, where a task has several ways.
    """

    def __init__(
        self,
        plan: Plan,
        stages: Sequence[Stage],
        trainer: Trainer,
        publish: Publisher,
        start: Callable[[Progress], None] | None = None,
    ) -> None:
        self.plan, self.stages, self.trainer, self.publish, self.start = plan, stages, trainer, publish, start

    def run(self) -> None:
        processes.join_processes(self.trainer.state.device)
        self.publish.check(self.plan.model)
        progress = Progress(self.plan.model, self.trainer.dataset.cases)
        if self.start:
            self.start(progress)
        stages = [stage for stage in self.stages if stage.applies(progress)]
        for stage in stages:
            stage.check(progress)
        with processes.holding(self.publish.output_dir):
            for stage in stages:
                if not progress.stopped:
                    stage.run(progress)
        processes.leave_processes()


class Fit(Stage):
    """Run ``trainer`` on the labelled cases, and ``publish`` its network as the model.

    ``fitted`` revises the declaration to suit the trained network and its cases.
    """

    def __init__(
        self,
        trainer: Trainer,
        publish: Publisher,
        fitted: Callable[[Any, Declaration, SampleSet], Declaration] | None = None,
    ) -> None:
        self.trainer, self.publish, self.fitted = trainer, publish, fitted

    def run(self, progress: Progress) -> None:
        trainer, cases, model = self.trainer, progress.cases, progress.model
        trainer.dataset.data = cases
        trainer.dataset.load()
        scans, kept = trainer.dataset, getattr(trainer.objective, "kept", ())
        lacking = {at: name for at, name in enumerate(model.names) if at not in scans.found}
        if cases and (absent := [name for at, name in lacking.items() if at in scans.known or name not in kept]):
            raise InputError(f"none of the {len(cases)} training labels has any {absent[0]}; is label_values right?")
        trainer.run()
        model = self.fitted(trainer.network, model, scans) if self.fitted else model
        validated = trainer.held_out.digests if trainer.held_out else ()
        own = History(
            steps=(self._summary(progress),), trained=trainer.dataset.digests, validated=validated, complete=True
        )
        self.publish(trainer.network, model.revised(history=model.history + progress.history + own), cases)

    def _summary(self, progress: Progress) -> str:
        cases, held_out = progress.cases, self.trainer.held_out
        made = sum(case.model_labelled for case in cases)
        sets = ", ".join(sorted({case.collection for case in cases if case.collection}))
        text = "Trained from scratch" if self.publish.from_scratch else "Fine-tuned"
        text += f" in {self.trainer.steps:,} steps on {len(cases)} images" + f" ({sets})" * bool(sets)
        text += f": {len(cases) - made} with their own labels" + f", and {made} model-labelled" * bool(made)
        return f"{text}." + (f" {len(held_out)} more chose the checkpoint." if held_out else "")
