"""Timings of the analysis methods, and measurements of the papers' claims."""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.processes import HOSC_TRAIN, get_data_path, measure_command, measure_fit

_MODEL_FLAGS = {
    "deep": [],
    "shallow": ["--model.depth=1"],
    "periodic": ["--model.depth=0", "--model.encoding=periodic"],
}


def analysis(scratch_directory: Path, args: argparse.Namespace) -> None:
    for name in args.only or ["terms", "kernels", *_MODEL_FLAGS]:
        if name == "terms":
            _benchmark_term_search()
        elif name == "kernels":
            _benchmark_kernels()
        else:
            steps_flag = f"--trainer.max_steps={args.steps}"
            _, run_directory = measure_fit(
                scratch_directory, get_data_path("div2k/00.png"), steps_flag, *_MODEL_FLAGS[name]
            )
            process = measure_command([*HOSC_TRAIN, "analyze", run_directory])
            print(f"{name:<28}{process.seconds:7.2f} s  {process.gigabytes:.2f} GB")
            print(*process.output.splitlines()[:-1], sep="\n", flush=True)


def _benchmark_term_search() -> None:
    from hosc_lightning.analysis import largest_terms, sine_neuron
    from hosc_plugins.activations.hosc import Hosc

    rng = np.random.default_rng(0)
    for name, activation in (("sine", None), ("hosc", Hosc(beta=5, omega=1))):
        for max_weight in (0.3, 3):
            weights, frequencies = rng.uniform(-1, 1, (2, 64))
            start = time.perf_counter()
            neuron = sine_neuron(max_weight * weights, frequencies, activation=activation)
            largest_terms(neuron, 1000)
            label, seconds = f"1,000 terms, {name}, ±{max_weight}", time.perf_counter() - start
            print(f"{label:<28}{seconds:7.2f} s", flush=True)


def _benchmark_kernels() -> None:
    """Compare output layer initialisations: the HOSC paper's figure 3 does not specify one."""
    from torch import nn

    from hosc_lightning import Role
    from hosc_lightning.analysis import initial_ntk
    from hosc_plugins.activations.hosc import Hosc

    class HoscWithDefaultOutputInit(Hosc):
        def build_layer(self, fan_in: int, fan_out: int, role: Role) -> nn.Module:
            if role == "output":
                return nn.Linear(fan_in, fan_out)
            return super().build_layer(fan_in, fan_out, role)

    for name, activation_type in (("SIREN's", Hosc), ("PyTorch's", HoscWithDefaultOutputInit)):
        for beta in (0.5, 1, 2, 5, 10, 20):
            kernel, label = initial_ntk(activation_type(beta=beta)), f"{name} output, beta {beta}"
            print(
                f"{label:<28}diagonal {kernel.mean_diagonal:.4g}  dominance {kernel.dominance:.3g}"
            )
