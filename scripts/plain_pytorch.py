"""The baseline: the paper's network and loop as in its scripts, without this package.

Prints the seconds of each step as JSON.
"""

import argparse
import json
import math
import time

import numpy as np
import soundfile
import torch
from PIL import Image
from torch import Tensor, nn


class HoscNetwork(nn.Module):
    def __init__(
        self, axis_count: int = 2, channel_count: int = 3, beta: float = 14.0, width: int = 256
    ) -> None:
        super().__init__()
        self.beta, self.omega = beta, 30.0
        sizes = [(axis_count, width), *[(width, width)] * 3, (width, channel_count)]
        self.layers = nn.ModuleList(nn.Linear(*size) for size in sizes)
        for index, (layer, (fan_in, _)) in enumerate(zip(self.layers, sizes, strict=True)):
            bound = math.sqrt(6 / fan_in) / self.omega if index else 1 / fan_in
            nn.init.uniform_(layer.weight, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            x = torch.tanh(self.beta * torch.sin(self.omega * layer(x)))
        return self.layers[-1](x)


def load_signal(name: str) -> tuple[Tensor, Tensor, float]:
    """Return the coordinates (N, axes), the values (N, channels) and the paper's beta."""
    if name == "shape":  # One batch. The paper also samples a new batch in each step.
        points = torch.rand(10_000, 3) - 0.5
        return points, points.norm(dim=1, keepdim=True) - 0.45, 0.8
    if name.endswith(".wav"):
        waveform = torch.tensor(soundfile.read(name, dtype="float32", always_2d=True)[0])
        # A first omega of 3,000 equals omega 30 on a time axis that is scaled by 100.
        times = torch.linspace(-100, 100, len(waveform))[:, None]
        return times, waveform / waveform.abs().max(), 5.0
    pixels = torch.tensor(np.array(Image.open(name).convert("RGB")))
    axes = [torch.linspace(-1, 1, length) for length in pixels.shape[:2]]
    return torch.cartesian_prod(*axes), pixels.reshape(-1, 3) / 127.5 - 1, 14.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("signal", help="an image file, a .wav file, or the literal 'shape'")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--infer", action="store_true", help="run inference only, in chunks of 512 x 512"
    )
    args = parser.parse_args()
    coords, values, beta = load_signal(args.signal)
    coords, values = coords.to(args.device), values.to(args.device)
    network = HoscNetwork(coords.shape[1], values.shape[1], beta).to(args.device)
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-4)
    seconds = []
    for _ in range(args.steps):
        start = time.perf_counter()
        if args.infer:
            with torch.no_grad():
                torch.cat([network(chunk) for chunk in coords.split(512**2)]).cpu()
        else:
            loss = (network(coords) - values).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
