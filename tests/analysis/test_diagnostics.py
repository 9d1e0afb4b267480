import csv
import math
from pathlib import Path

import pytest
import torch

from hosc_lightning import load

CALLBACK_FLAG = "--trainer.callbacks=hosc_lightning.training.diagnostics.Diagnostics"


def read_rows(path):
    with Path(path).open() as file:
        return [
            {key: float(text) for key, text in row.items() if text} for row in csv.DictReader(file)
        ]


def test_diagnostics_logs_metrics_without_changing_weights(hosc_train, image_path):
    arguments = ["fit", image_path, "--model.width=8", "--model.depth=1", "--trainer.max_steps=4"]
    arguments += ["--model.optimizer=adam", "--model.activation.learn_beta=true"]
    arguments += ["--model.activation.first_omega=200"]
    logger_flag = "--trainer.logger={class_path: CSVLogger, init_args: {save_dir: logs}}"
    hosc_train(*arguments, "--out=baseline")
    hosc_train(
        *arguments, "--out=run", CALLBACK_FLAG, "--trainer.callbacks.every_n_steps=4", logger_flag
    )
    expected, actual = (load(name).state_dict() for name in ("baseline", "run"))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    first, last = read_rows("run/diagnostics.csv")
    assert (first["step"], last["step"]) == (1, 4)
    assert first["field/0/lipschitz"] == 400 != last["field/0/lipschitz"]
    assert last["field/largest"] < last["field/bound"]
    assert last["field/1/gating_width"] < last["field/1/gating_bound"]
    layers_gradient_norm = math.hypot(
        *(last[f"field/{name}/gradient_norm"] for name in (0, 1, "output"))
    )
    # The total also includes the gradient of beta.
    assert 0.9 * last["gradient_norm"] < layers_gradient_norm < last["gradient_norm"]
    logger_rows = read_rows(next(Path("logs").rglob("metrics.csv")))
    diagnostic_rows = [row for row in logger_rows if "field/bound" in row]
    assert diagnostic_rows[-1]["field/bound"] == pytest.approx(last["field/bound"])
