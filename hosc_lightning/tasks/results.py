"""The callbacks that fill a run directory, and the one that writes the final results."""

import json
import logging

from lightning.pytorch import Callback, LightningModule, Trainer

from hosc_lightning.contracts.errors import InterruptedRunError
from hosc_lightning.evaluation.evaluator import Evaluation
from hosc_lightning.io.atomic import write_text
from hosc_lightning.io.previews import write_previews
from hosc_lightning.io.run import Run
from hosc_lightning.tasks.base import Task
from hosc_lightning.training.callbacks.checkpoint import Checkpointer
from hosc_lightning.training.callbacks.interrupt import InterruptHandler
from hosc_lightning.training.callbacks.metrics_log import MetricsWriter
from hosc_lightning.training.final_logging import log_result

log = logging.getLogger(__name__)


def make_run_callbacks(run: Run, task: Task) -> list[Callback]:
    """Return the callbacks that write ``task``'s run to ``run``, in the order they must run."""
    checkpointer = Checkpointer(run, task.serialize_field, task.budget, task.guard)
    return [
        MetricsWriter(run, task.metrics_logger),
        ResultWriter(run, task),
        checkpointer,
        InterruptHandler(checkpointer),
    ]


class ResultWriter(Callback):
    """Evaluates the saved field, and writes the reconstruction, previews and metrics on rank 0."""

    def __init__(self, run: Run, task: Task) -> None:
        self.run, self.task, self._train_seconds = run, task, 0.0

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._train_seconds = self.task.budget.seconds

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        task = self.task
        try:
            evaluation = task.to(trainer.strategy.root_device).evaluate()
            if not trainer.is_global_zero:
                return
            task.write_reconstruction(evaluation.reconstruction, self.run.path)
            self._write_previews(trainer, evaluation)
        except KeyboardInterrupt:
            raise InterruptedRunError(
                f"stopped with the finished field saved. To evaluate it: {self.run.resume_command}"
            ) from None
        metrics = evaluation.metrics | {
            "parameters": sum(parameter.numel() for parameter in task.field.parameters()),
            "steps": trainer.global_step,
            "train_seconds": round(self._train_seconds or task.budget.seconds, 3),
        }
        write_text(json.dumps(metrics, indent=2) + "\n", self.run.metrics_path)

    def _write_previews(self, trainer: Trainer, evaluation: Evaluation) -> None:
        """Previews are made while the signal is loaded, so that a report never needs the data."""
        try:
            previews = self.task.make_previews(evaluation.reconstruction)
            write_previews(previews, self.run.previews_path)
            for logger in trainer.loggers:
                log_result(logger, evaluation.metrics, previews, trainer.global_step)
        except Exception as error:  # A failed preview must not fail a finished run.
            log.warning("The run is complete, but its previews failed: %r", error)
