"""Lightning's behaviour when one iteration of its loop runs many steps."""

import signal
from pathlib import Path

import lightning
import pytest
import torch
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.nn.utils import parameters_to_vector

from hosc_lightning import Activation, ImageTask, Run, fit, load
from hosc_lightning.backends.cuda import backend as cuda_backend
from hosc_lightning.backends.selection import StepSettings
from hosc_lightning.training import loss_scaler
from hosc_lightning.training.callbacks import block_size
from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.callbacks.step_loop import StepLoop
from hosc_lightning.training.soap import LayerSoap
from hosc_lightning.training.strategies import HALF_DTYPES
from hosc_plugins.activations.hosc import Hosc
from hosc_plugins.datasets.image import read_image
from hosc_plugins.encodings.identity import Identity
from hosc_plugins.losses.mse import Mse

pytestmark = pytest.mark.usefixtures("cuda_configuration")

SMALL = {"width": 8, "depth": 1, "batch_size": 128, "accelerator": "cpu"}


class BlockRecorder(BlockCallback):
    def __init__(self):
        self.steps, self.replayed_stages = [], set()

    def on_train_batch_end(self, trainer, task, *_):
        self.steps.append(trainer.global_step)
        self.replayed_stages = set(task.step_loop.runner.replays)


@pytest.fixture
def train(image_path):
    """Trains on 6 steps per epoch. Returns the weights, the trainer and a ``BlockRecorder``."""

    def run(*callbacks, activation=Hosc, loss=None, task=None, checkpoint=None, **options):
        torch.manual_seed(0)
        arguments = {"loss": loss or Mse(), "optimizer": LayerSoap} | (task or {})
        module = ImageTask(read_image(image_path), activation(), Identity(), 8, 1, 128, **arguments)
        recorder = BlockRecorder()
        has_checkpoints = any(isinstance(callback, ModelCheckpoint) for callback in callbacks)
        defaults = {"max_steps": 40, "logger": False, "enable_progress_bar": False}
        trainer = lightning.Trainer(
            accelerator="cpu",
            callbacks=[*callbacks, recorder],
            enable_checkpointing=has_checkpoints,
            enable_model_summary=False,
            **defaults | options,
        )
        trainer.fit(module, ckpt_path=checkpoint)
        return parameters_to_vector(module.parameters()).detach(), trainer, recorder

    return run


class StepHook(Callback):
    def __init__(self):
        self.gradient_norms = []

    def on_before_optimizer_step(self, trainer, task, optimizer):
        self.gradient_norms.append(task.field.network.mlp.output.weight.grad.norm().item())


class EpochHook(Callback):
    def __init__(self):
        self.ends = []

    def on_train_epoch_end(self, trainer, task):
        self.ends.append((trainer.current_epoch, trainer.global_step))


@pytest.mark.parametrize("budget", [{"max_steps": 40}, {"max_steps": -1, "max_epochs": 9}])
@pytest.mark.parametrize("max_block_size", [4, 1024])
def test_blocks_give_weights_and_counters_of_single_steps(
    train, monkeypatch, budget, max_block_size
):
    monkeypatch.setattr(block_size, "MAX_BLOCK_SIZE", max_block_size)
    weights, trainer, recorder = train(**budget)
    expected_weights, expected_trainer, _ = train(hook := StepHook(), **budget)
    assert recorder.steps[:2] == [1, min(1 + max_block_size, trainer.global_step)]
    assert len(hook.gradient_norms) == trainer.global_step == (54 if len(budget) == 2 else 40)
    assert torch.equal(weights, expected_weights)
    assert trainer.fit_loop.state_dict() == expected_trainer.fit_loop.state_dict()


def test_epoch_hooks_run_for_every_epoch(train):
    _, _, recorder = train(hook := EpochHook(), max_steps=20)
    assert hook.ends == [(0, 6), (1, 12), (2, 18), (3, 20)]
    assert recorder.steps == [1, 6, 12, 18, 20]


def test_model_checkpoint_saves_at_its_interval_and_resumes_exactly(train):
    callback = ModelCheckpoint("saved", "{step}", every_n_train_steps=17, save_top_k=-1)
    expected, _, recorder = train(callback)
    assert recorder.steps == [1, 17, 34, 40]
    assert torch.equal(train(checkpoint="saved/step=17.ckpt")[0], expected)


def test_clipping_bounds_replayed_step(train):
    sgd = {"optimizer": lambda groups: torch.optim.SGD(groups, lr=1)}
    clipped = train(task=sgd, max_steps=1, gradient_clip_val=0.01)
    initial = train(task=sgd, max_steps=1, gradient_clip_val=1e-12)[0]
    assert (clipped[0] - initial).norm().item() == pytest.approx(0.01, rel=1e-3)
    assert clipped[2].replayed_stages == {"gradient"}


@pytest.mark.parametrize(
    "options", [{"accumulate_grad_batches": 2}, {"gradient_clip_val": 0.05}, {"precision": 64}]
)
def test_static_adam_matches_lightnings_own_step(train, options):
    class HostAdam(torch.optim.Adam):
        """A subclass is not captured."""

    weights, _, recorder = train(task={"optimizer": torch.optim.Adam}, **options)
    expected, _, reference = train(task={"optimizer": HostAdam}, **options)
    assert len(recorder.replayed_stages) == 2
    assert reference.replayed_stages == {"gradient"}
    torch.testing.assert_close(weights, expected, atol=2e-5, rtol=0)


def test_interrupt_within_block_resumes_exactly(hosc_train, task_flags, monkeypatch):
    monkeypatch.setattr(block_size, "MAX_BLOCK_SIZE", 20)
    common = ["fit", *task_flags, "--trainer.max_steps=36", "--model.step.cuda_graphs=false"]
    hosc_train(*common, "--out=whole")
    compute_loss = StepLoop.compute_loss

    def interrupt_second_block(loop):
        if loop.batch_index == 1:
            signal.raise_signal(signal.SIGINT)
        return compute_loss(loop)

    with monkeypatch.context() as patch:
        patch.setattr(StepLoop, "compute_loss", interrupt_second_block)
        assert "after 21 steps" in hosc_train(*common, "--out=parts", status=130).err
    hosc_train("fit", "--resume=parts")
    whole, parts = Run(Path("whole")), Run(Path("parts"))
    assert whole.field_path.read_bytes() == parts.field_path.read_bytes()
    assert whole.curves | {"seconds": []} == parts.curves | {"seconds": []}


@pytest.mark.parametrize("budget", [{"max_steps": 60}, {"max_time": 4}])
def test_schedule_ends_at_exactly_final_lr(image_path, budget):
    schedule = {"class_path": "cosine", "final_lr": 1e-15}
    curves = fit(image_path, lr_scheduler=schedule, log_every_n_steps=1, **budget, **SMALL).curves
    assert curves["lr"][-1] == 1e-15
    assert curves["lr"] == sorted(curves["lr"], reverse=True)
    assert curves["seconds"] == sorted(curves["seconds"])
    assert curves["step"] == list(range(1, len(curves["step"]) + 1))


def test_divergence_within_block_keeps_finite_weights(hosc_train, image_path):
    flags = ["--model.activation=relu", "--model.optimizer=adam", "--model.optimizer.lr=1e30"]
    flags += ["--model.width=8", "--trainer.max_steps=30", "--trainer.accelerator=cpu"]
    assert "NaN" in hosc_train("fit", image_path, *flags, "--out=run", status=1).err
    assert load("run")(torch.zeros(2)).isfinite().all()


@pytest.mark.parametrize("initial_scale", [2.0**8, 2.0**24])
def test_float16_logs_unscaled_loss_and_recovers_from_overflow(
    image_path, monkeypatch, initial_scale
):
    monkeypatch.setattr(loss_scaler, "_INITIAL_SCALE", initial_scale)
    # On a CPU, Lightning turns 16-mixed into bf16-mixed.
    monkeypatch.setitem(HALF_DTYPES, "bf16-mixed", torch.float16)
    half, full = (fit(image_path, precision=p, max_steps=80, **SMALL) for p in ("bf16-mixed", 32))
    assert half.curves["loss"][0] == pytest.approx(full.curves["loss"][0], rel=1e-3)
    assert half.metrics["psnr"] == pytest.approx(full.metrics["psnr"], abs=0.3)
    scale = torch.load(half.checkpoint_path)["callbacks"]["StepLoop"]["loss_scaler"]["scale"]
    assert scale == 2**8 if initial_scale == 2**8 else 2**12 < scale < 2**24


class AnnealedLoss(Mse):
    def __init__(self):
        super().__init__()
        self.call_count = 0

    def forward(self, field, chunk):
        self.call_count += 1
        return super().forward(field, chunk) + 0.1 * self.call_count * field(chunk.coords).sum()


class SynchronisingLoss(Mse):
    def forward(self, field, chunk):
        return super().forward(field, chunk) / chunk.values.abs().max().item()


@pytest.mark.parametrize(
    ("loss_type", "cause"),
    [(AnnealedLoss, "loss.call_count changes"), (SynchronisingLoss, "gradient stage without")],
)
def test_uncapturable_loss_falls_back_with_cause(train, caplog, loss_type, cause):
    weights, _, recorder = train(loss=loss_type())
    assert cause in caplog.text
    assert "gradient" not in recorder.replayed_stages
    direct = {"step": StepSettings(cuda_graphs=False)}
    assert torch.equal(weights, train(loss=loss_type(), task=direct)[0])


def test_replay_mismatch_from_global_state_falls_back(train, caplog):
    calls = []

    class GlobalLoss(Mse):
        def forward(self, field, chunk):
            calls.append(None)
            return super().forward(field, chunk) * 2 ** (len(calls) % 3)

    assert "gradient" not in train(loss=GlobalLoss())[2].replayed_stages
    assert "A replay differs from a direct call" in caplog.text


class Sine(Activation):
    alpha = 1.0

    def forward(self, x):
        return torch.sin(self.alpha * x)


def test_attribute_changed_by_callback_takes_effect(train, caplog):
    class Annealer(Callback):
        def on_train_epoch_end(self, trainer, task):
            task.field.network.mlp.activations[0].alpha = 2.0 + trainer.current_epoch

    weights = train(Annealer(), activation=Sine)[0]
    assert "alpha changes during training" in caplog.text
    direct = {"step": StepSettings(cuda_graphs=False)}
    assert torch.equal(weights, train(Annealer(), activation=Sine, task=direct)[0])


def test_miscompiled_gradient_falls_back_with_cause(train, monkeypatch, caplog):
    def miscompile(function):
        is_loss = function.__name__ == "_evaluate_loss"
        return (lambda *args: 1.2 * function(*args)) if is_loss else function

    monkeypatch.setattr(cuda_backend, "_compile", miscompile)
    weights = train(task={"step": StepSettings(compile=True)})[0]
    assert "compiled gradient differs from the eager one by 20%" in caplog.text
    assert torch.equal(weights, train()[0])
