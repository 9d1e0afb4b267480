"""Plots the README's figure: the training curves of runs that have a fixed batch size."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hosc_lightning import Run
from hosc_lightning.config.files import read_config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="LABEL=RUN", help="the first is drawn in bold")
    parser.add_argument("--out", type=Path, default=Path("docs/results.png"))
    args = parser.parse_args()
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for index, (label, directory) in enumerate(argument.rsplit("=", 1) for argument in args.runs):
        run = Run(Path(directory))
        batch_size = read_config(str(run.config_path))["data"]["batch_size"]
        epochs = np.array(run.curves["step"]) * batch_size / np.prod(run.field.signal["shape"])
        label = f"{label}: {run.metrics['psnr']:.1f} dB"
        axes.plot(epochs, run.curves["psnr"], label=label, linewidth=1.2 if index else 2.8)
    axes.set(xlabel="epochs", ylabel="PSNR of the batch, dB", ylim=(10, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(args.out, dpi=100)


if __name__ == "__main__":
    main()
