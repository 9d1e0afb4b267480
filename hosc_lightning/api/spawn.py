"""Making a run in spawned processes stop and fail as a run in this process does."""

import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing import active_children
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from torch.multiprocessing import ProcessRaisedException

from hosc_lightning.contracts.errors import DivergedError, InterruptedRunError, UserError
from hosc_lightning.io.atomic import write_bytes
from hosc_lightning.training.callbacks.interrupt import get_stop_signals
from hosc_lightning.training.lightning_internals import spawns_processes, wrap_spawned_fit


@contextmanager
def forward_signals_and_errors(trainer: Trainer) -> Iterator[None]:
    """Send signals on to ``ddp_spawn``'s processes, and raise their one-line errors here."""
    if not spawns_processes(trainer):
        yield
        return
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = get_stop_signals() if is_main_thread else []
    previous_handlers = {number: signal.signal(number, _forward_signal) for number in numbers}
    with tempfile.TemporaryDirectory() as directory:
        wrap_spawned_fit(trainer, partial(_record_error, Path(directory), trainer))
        try:
            yield
        except ProcessRaisedException as error:
            for path in sorted(Path(directory).glob("[0-9]*")):
                raise pickle.loads(path.read_bytes()) from error
            raise
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)


def _record_error(directory: Path, trainer: Trainer, fit: Callable[..., Any], *args: Any) -> Any:
    """Runs in each spawned process, from which only a traceback's text would reach the parent."""
    try:
        return fit(*args)
    except (UserError, DivergedError, InterruptedRunError, OSError) as error:
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            callback.on_exception(trainer, trainer.lightning_module, error)
        write_bytes(pickle.dumps(error), directory / str(trainer.global_rank))
        # The parent terminates every process once one has failed, so rank 0 must finish first.
        if isinstance(error, DivergedError | InterruptedRunError):
            trainer.strategy.barrier()
        raise


def _forward_signal(number: int, _: Any) -> None:
    for child in active_children():
        if child.pid:  # Ctrl-C has already reached them, and a second one would abort the step.
            os.kill(child.pid, signal.SIGTERM if number == signal.SIGINT else number)
