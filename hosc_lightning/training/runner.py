"""Running the stages of a ``TrainStep``: replayed where they are captured, and else directly."""

import logging
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from hosc_lightning.distributed import get_world_size
from hosc_lightning.fields.inference import disable_compilation
from hosc_lightning.fields.mlp import use_backend
from hosc_lightning.training import verification
from hosc_lightning.training.static_optimizer import StaticOptimizer
from hosc_lightning.training.step import TrainStep

log = logging.getLogger(__name__)


class StepRunner:
    """Issues the host's events between the stages, and owns their captured graphs.

    Args:
        step: The stages.
        static_optimizer: Steps ``step.optimizer`` on the device. Without it, the caller does.
        batch_index: The number of batches drawn so far.
    """

    def __init__(
        self, step: TrainStep, static_optimizer: StaticOptimizer | None, batch_index: int
    ) -> None:
        self.step, self.static_optimizer, self.batch_index = step, static_optimizer, batch_index
        self.replays: dict[Hashable, Callable[[], None]] = {}
        self._host_state: verification.HostState = {}
        step.batch_index.fill_(batch_index)

    def warm_up(self, step_count: int) -> None:
        """Compile, verify and capture the step, after ``step_count`` steps. No state changes."""
        step = self.step
        step.sampler.prefetch(self.batch_index)
        step.start_block([[0.0, *(float(group["lr"]) for group in step.optimizer.param_groups)]])
        if step.backend.is_static:
            self._check_for_host_state()
        try:
            self._run_trial_step(step_count)
        except RuntimeError as error:  # The base class of the compiler's exceptions.
            if not step.backend.is_compiled:
                raise
            step.backend = disable_compilation(step.backend, error)
            self._run_trial_step(step_count)
        if step.backend.is_captured:
            self._capture_stages(step_count)
        if step.backend.is_static:
            self._host_state = self._read_host_state()

    def check_host_state(self) -> None:
        """Leave the fast path if a callback has changed something that it froze."""
        if self._host_state:
            self._fall_back_if_changed(self._host_state)

    def compute_gradients(self) -> None:
        step, sampler = self.step, self.step.sampler
        sampler.prefetch(self.batch_index)
        if sampler.needs_refresh(self.batch_index):
            self.replays.get("sampler refresh", step.refresh_sampler)()
        self.replays.get("gradient", step.compute_gradients)()
        if sampler.has_update:
            self.replays.get("sampler update", step.update_sampler)()
        self.batch_index += 1

    def apply_gradients(self, step_number: int) -> None:
        """Take the 1-based optimizer step ``step_number`` on ``step.gradients``."""
        assert self.static_optimizer is not None
        if replay := self.replays.get(self.static_optimizer.get_variant(step_number)):
            replay()
        else:
            self._apply_gradients(step_number)

    def _apply_gradients(self, step_number: int) -> None:
        step, optimizer = self.step, self.static_optimizer
        assert optimizer is not None
        previous = [parameter.grad for parameter in step.parameters]
        self._set_gradients(list(step.gradients))
        try:
            rates = step.get_learning_rates()
            step.apply_gradients(partial(optimizer.step, step_number, rates, step.backend))
        finally:
            self._set_gradients(previous)

    def _set_gradients(self, gradients: list[Tensor | None]) -> None:
        for parameter, gradient in zip(self.step.parameters, gradients, strict=True):
            parameter.grad = gradient

    def _check_for_host_state(self) -> None:
        """Leave the fast path if a plugin keeps state in Python, such as a call counter."""
        step, backend = self.step, self.step.backend
        step.backend = replace(backend, is_compiled=False)
        with verification.preserve_state(step):
            step.compute_gradients()  # The first call may fill a cache.
            before = self._read_host_state()
            step.compute_gradients()
            step.backend = backend
            self._fall_back_if_changed(before)

    def _read_host_state(self) -> verification.HostState:
        state = verification.read_host_state(self.step.objective)
        for index, group in enumerate(self.step.optimizer.param_groups):
            if self.static_optimizer is not None:
                names = group.keys() - {"params", "lr"}
                state |= {(f"optimizer.{index}", name): group[name] for name in names}
        return state

    def _fall_back_if_changed(self, before: verification.HostState) -> None:
        backend = self.step.backend
        name = verification.find_changed_attribute(before, self._read_host_state())
        if name is not None and (backend.is_compiled or backend.is_captured):
            log.warning(
                "Running without torch.compile and CUDA graphs, because %s changes during "
                "training. To keep them, make it a tensor and modify that in place.",
                name,
            )
            self.step.backend = replace(backend, is_compiled=False, is_captured=False)
            self.replays, self._host_state = {}, {}

    def _run_trial_step(self, step_count: int) -> None:
        step, backend = self.step, self.step.backend
        with verification.preserve_state(step):
            with use_backend(step.objective, backend):
                batch = step.sampler.sample_batch(step.make_context())
                chunk_size = step.sampler.get_chunk_size(batch, backend)
            # A shorter last chunk can need another kernel.
            last_start = max(0, len(batch) - 1) // chunk_size * chunk_size
            if not backend.is_static:
                verification.compute_chunk_gradients(step, batch[last_start:], backend)
            if backend.is_compiled:
                verification.verify_gradients(step, batch[:chunk_size])
            if backend.is_static:
                step.compute_gradients()
                if step.sampler.has_update and get_world_size() == 1:
                    step.update_sampler()
                if self.static_optimizer is not None:
                    self._apply_gradients(step_count + 1)

    def _capture_stages(self, step_count: int) -> None:
        step, sampler, optimizer = self.step, self.step.sampler, self.static_optimizer
        stages: list[tuple[Hashable, str, Callable[[], None]]] = []
        if sampler.refresh_interval:
            stages.append(("sampler refresh", "sampler refresh", step.refresh_sampler))
        stages.append(("gradient", "gradient", step.compute_gradients))
        if sampler.has_update and get_world_size() == 1:  # Otherwise it has an all-reduce.
            stages.append(("sampler update", "sampler update", step.update_sampler))
        if optimizer is not None:
            # The first step initialises the optimizer's bases on the host, and runs directly.
            numbers = [2, 3, *(max(2, interval) for interval in optimizer.refresh_intervals)]
            variants = {optimizer.get_variant(number): number for number in numbers}
            stages += [
                (variant, "optimizer", partial(self._apply_gradients, number))
                for variant, number in variants.items()
            ]
        with verification.preserve_state(step):
            # The checks need the state of a step in progress.
            step.compute_gradients()
            if optimizer is not None:
                self._apply_gradients(step_count + 1)
            step.batch_index.fill_(self.batch_index)
            step.start_block([[0.0, *(float(g["lr"]) for g in step.optimizer.param_groups)]])
            for key, name, stage in stages:
                try:
                    self.replays[key] = verification.capture_verified(step, stage)
                except RuntimeError as error:
                    cause = (str(error).strip() or repr(error)).splitlines()[0]
                    log.warning("Running the %s stage without a CUDA graph. %s", name, cause)
        if step.loss.is_cuda:
            torch.cuda.empty_cache()  # The graphs have their own memory pools.
