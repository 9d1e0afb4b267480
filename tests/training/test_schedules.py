import csv
import math

import pytest

from hosc_lightning import fit

SMALL_SETTINGS = {"width": 8, "depth": 1, "log_every_n_steps": 1}


def read_learning_rates(run):
    with run.metrics_log_path.open() as file:
        return [float(row["lr"]) for row in csv.DictReader(file)]


def test_paper_schedule_decays_geometrically(image_path):
    run = fit(image_path, config="paper/image.yaml", max_steps=10, **SMALL_SETTINGS)
    assert read_learning_rates(run) == pytest.approx(
        [5e-4 * 0.1 ** (step / 10) for step in range(10)]
    )


def test_linear_schedule_applies_warmup(image_path):
    schedule = {"class_path": "linear", "warmup_steps": 3}
    run = fit(image_path, lr=0.001, lr_scheduler=schedule, max_steps=8, **SMALL_SETTINGS)
    assert read_learning_rates(run) == pytest.approx(
        [1e-3 * min(1, (step + 1) / 4) * (1 - step / 8) for step in range(8)]
    )


@pytest.mark.parametrize("budget", [{"max_steps": 20}, {"max_time": 1.5}])
def test_last_step_uses_exactly_final_lr(image_path, budget):
    schedule = {"class_path": "cosine", "final_lr": 1e-15}
    learning_rates = read_learning_rates(
        fit(image_path, lr=2e-4, lr_scheduler=schedule, **budget, **SMALL_SETTINGS)
    )
    assert learning_rates[0] == pytest.approx(2e-4)
    assert learning_rates[-1] == 1e-15
    assert learning_rates == sorted(learning_rates, reverse=True)
    if "max_steps" in budget:
        assert learning_rates[5] == pytest.approx(1e-4 * (1 + math.cos(math.pi / 4)))


def test_first_exhausted_budget_ends_fit(image_path):
    assert fit(image_path, max_steps=5, max_time=600, **SMALL_SETTINGS).metrics["steps"] == 5
    assert fit(image_path, max_steps=10**7, max_time=0.5, **SMALL_SETTINGS).metrics["steps"] < 10**4


def test_min_steps_extends_schedule_of_time_budget(image_path):
    schedule = {"class_path": "linear", "warmup_steps": 0}
    run = fit(
        image_path, lr=1e-3, lr_scheduler=schedule, max_time=0.001, min_steps=10, **SMALL_SETTINGS
    )
    assert read_learning_rates(run) == pytest.approx([1e-3 * (1 - step / 10) for step in range(10)])


def test_max_epochs_counts_passes_over_signal(image_path):
    assert fit(image_path, max_epochs=2, batch_size=256, **SMALL_SETTINGS).metrics["steps"] == 6


def test_pytorch_scheduler_sets_lr(image_path):
    schedule = {"class_path": "torch.optim.lr_scheduler.ExponentialLR", "gamma": 0.5}
    run = fit(image_path, lr=0.001, lr_scheduler=schedule, max_steps=3, **SMALL_SETTINGS)
    assert read_learning_rates(run) == pytest.approx([1e-3, 5e-4, 2.5e-4])
