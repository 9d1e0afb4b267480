"""The training step, in stages whose state is all in tensors, so that each can be captured."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from hosc_lightning.backends.eager import Backend
from hosc_lightning.data.device_rows import upload
from hosc_lightning.data.rng import make_seed_key
from hosc_lightning.data.sampler import BatchSampler, StepContext
from hosc_lightning.distributed import get_world_size
from hosc_lightning.fields.coordinate import CoordinateNetwork
from hosc_lightning.fields.mlp import Mlp, use_backend
from hosc_lightning.training.loss_scaler import LossScaler
from hosc_lightning.training.moving_average import MovingAverage
from hosc_lightning.training.objective import Objective

MAX_BLOCK_SIZE = 1024


class TrainStep:
    """Samples a batch, computes the loss and its gradients, steps, and applies the constraints.

    The host plans a block of steps at a time: ``start_block`` uploads their schedule, and the
    steps write their losses to ``history``.

    Args:
        objective: The loss and the network, on their device.
        sampler: A started sampler.
        optimizer: Holds the trainable parameters of ``objective``.
        backend: Evaluates the network.
        seed: The run's seed.
        loss_scaler: Used if the backend's backward products are float16.
        weight_average: Updated before each optimizer step.

    Attributes:
        batch_index: (1,), the number of batches drawn so far.
        schedule: (MAX_BLOCK_SIZE, 1 + groups), each step's progress and learning rates.
        history: (MAX_BLOCK_SIZE, 2), each step's mean loss on this rank and the sampler's MSE.
        gradients: Multiplied by ``gradient_factor``, the gradients of the last mean loss.
    """

    def __init__(
        self,
        objective: Objective,
        sampler: BatchSampler,
        optimizer: Optimizer,
        backend: Backend,
        seed: int,
        loss_scaler: LossScaler,
        weight_average: MovingAverage | None = None,
    ) -> None:
        self.objective, self.sampler, self.optimizer = objective, sampler, optimizer
        self.backend, self.weight_average = backend, weight_average
        self.parameters = objective.get_trainable_parameters()
        device = self.parameters[0].device
        self.loss_scaler = loss_scaler if backend.backward_dtype == torch.float16 else None
        loss_scaler.move_to(device)
        # DDP averages the ranks' gradients, so each divides by an equal share of the batch.
        self._row_count = sampler.batch_size / get_world_size()
        self._seed_key = make_seed_key(seed, device)
        self.batch_index, self._row = (torch.zeros_like(self._seed_key) for _ in range(2))
        self.schedule, self.history = (
            torch.zeros(MAX_BLOCK_SIZE, width, dtype=torch.float64, device=device)
            for width in (1 + len(optimizer.param_groups), 2)
        )
        self.loss, self.gradient_factor = (self.parameters[0].new_ones(()) for _ in range(2))
        # One buffer, so that scaling takes one kernel. A table comes first, and so is aligned.
        sizes = [parameter.numel() for parameter in self.parameters]
        self._buffer_order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
        self._gradient_buffer = self.loss.new_zeros(sum(sizes) if backend.is_static else 0)
        self.gradients: list[Tensor] = []
        if backend.is_static:
            views = self._gradient_buffer.split([sizes[index] for index in self._buffer_order])
            by_index = dict(zip(self._buffer_order, views, strict=True))
            self.gradients = [by_index[i].view_as(p) for i, p in enumerate(self.parameters)]

    def get_state_tensors(self) -> list[Tensor]:
        """Return every tensor that a stage modifies."""
        average = self.weight_average
        states = [*self.optimizer.state.values(), self.sampler.state_dict()]
        states += [self.loss_scaler.state_dict()] if self.loss_scaler else []
        return [
            *(self.batch_index, self._row, self.history, self._gradient_buffer),
            *self.objective.parameters(),
            *self.objective.buffers(),
            *([average.step_count, *average.averages] if average else []),
            *(value for state in states for value in state.values() if isinstance(value, Tensor)),
        ]

    def start_block(self, schedule: Sequence[Sequence[float]]) -> None:
        """Upload each coming step's progress, followed by its learning rates."""
        upload(self.schedule[: len(schedule)], torch.tensor(schedule, dtype=torch.float64))
        self._row.zero_()

    def make_context(self) -> StepContext:
        progress = self.schedule.index_select(0, self._row)[:, 0]
        return StepContext(self.backend, self._seed_key, self.batch_index, progress)

    def get_learning_rates(self) -> Tensor:
        """Return the current step's float32 learning rates, (groups,)."""
        return self.schedule.index_select(0, self._row)[0, 1:].float()

    def refresh_sampler(self) -> None:
        with use_backend(self.objective, self.backend):
            self.sampler.refresh(self.make_context())

    def compute_gradients(self) -> None:
        """Draw the next batch, and set ``loss``, ``gradients`` and ``gradient_factor``."""
        backend, objective = self.backend, self.objective
        with use_backend(objective, backend):
            batch = self.sampler.sample_batch(self.make_context())
            scale = self.loss_scaler.scale if self.loss_scaler else None
            arguments = batch, self.sampler.get_chunk_size(batch, backend), backend, scale
            if backend.is_static:
                # DDP ties the parameters' autograd nodes to another stream, which breaks capture.
                aliases: dict[str, Tensor] = {
                    name: nn.Parameter(parameter.detach(), parameter.requires_grad)
                    for name, parameter in objective.named_parameters()
                }
                total, gradients = torch.func.functional_call(objective, aliases, arguments)
                flattened = [gradients[index].flatten() for index in self._buffer_order]
                torch.cat(flattened, out=self._gradient_buffer)
            else:
                total, self.gradients = objective(*arguments)
        backend.run_static(TrainStep._record_loss, self, total)

    def update_sampler(self) -> None:
        mse = self.sampler.update(self.make_context())
        self.history[:, 1].index_copy_(0, self._row, mse.double().view(1))

    def apply_gradients(self, step_optimizer: Callable[[], None]) -> None:
        """Update the average, call ``step_optimizer``, and apply the constraints."""
        if self.weight_average:
            self.backend.run_static(MovingAverage.update, self.weight_average)
        step_optimizer()
        with torch.no_grad():
            self.backend.run_static(TrainStep._finish_step, self)

    def _record_loss(self, total: Tensor) -> None:
        self.loss.copy_(total / self._row_count)
        self.history[:, 0].index_copy_(0, self._row, self.loss.double().view(1))
        self.batch_index.add_(1)
        # A non-finite loss makes the gradients NaN, so DDP's all-reduce informs every rank.
        factor = torch.full_like(total, 1 / self._row_count).where(total.isfinite(), torch.nan)
        if self.backend.is_static:
            gradient, scaler = self._gradient_buffer, self.loss_scaler
            gradient.copy_(factor * (scaler.unscale(gradient) if scaler else gradient))
        else:
            self.gradient_factor.copy_(factor)  # Applied in Lightning's backward, saving a pass.

    def _finish_step(self) -> None:
        for module in self.objective.network.modules():
            if isinstance(module, CoordinateNetwork | Mlp):
                module.constrain()
        self._row.add_(1)
