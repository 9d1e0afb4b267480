import warnings
from functools import partial

import pytest
import safetensors.torch
import torch

from hosc_lightning.evaluation.metrics.perceptual import compute_lpips


def test_lpips_with_weights_file_in_torchvision_layout_matches_package(monkeypatch):
    import lpips
    import torchvision

    vgg = torch.nn.Module()
    vgg.features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    safetensors.torch.save_file(vgg.state_dict(), "vgg.safetensors")
    monkeypatch.setenv("HOSC_LPIPS_WEIGHTS", "vgg.safetensors")
    a, b = torch.rand(2, 32, 32, 3)
    actual = compute_lpips([(a, b), (a, a)], torch.device("cpu"))
    monkeypatch.setattr(torchvision.models, "vgg16", lambda **_: vgg)
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))
    with warnings.catch_warnings(action="ignore"):
        expected = lpips.LPIPS(net="vgg")(*(2 * x.permute(2, 0, 1)[None] - 1 for x in (a, b)))
    assert actual == pytest.approx([expected.item(), 0], rel=1e-4)
