"""LPIPS on the VGG-16 backbone, from the lpips package."""

import logging
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor

log = logging.getLogger(__name__)

# The lpips package downloads its backbone from torchvision's host with no timeout. This Hugging
# Face repository has the same weights.
_REPOSITORY, _WEIGHTS_FILE_NAME = "timm/vgg16.tv_in1k", "model.safetensors"
_MIN_IMAGE_SIDE = 16


@torch.no_grad()
def compute_lpips(pairs: Sequence[tuple[Tensor, Tensor]], device: torch.device) -> list[float]:
    """Return the LPIPS of each pair of (rows, columns, 3) images in [0, 1].

    The list is empty if a side is under 16 pixels, or if the weights cannot be loaded.
    """
    if min(pairs[0][0].shape[:2]) < _MIN_IMAGE_SIDE:
        return []
    try:
        network = _load_network().to(device)
    except Exception as error:  # A failed download must not lose a finished run's results.
        log.warning(
            "Skipping LPIPS: cannot load the VGG-16 weights (%s). Run `hf download %s %s`, "
            "or set HOSC_LPIPS_WEIGHTS to a copy of that file; then run `hosc-train test RUN`.",
            type(error).__name__,
            _REPOSITORY,
            _WEIGHTS_FILE_NAME,
        )
        return []
    return [
        network(*(view.permute(2, 0, 1)[None].to(device) for view in pair), normalize=True).item()
        for pair in pairs
    ]


def _fetch_weights_file() -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    local_path = os.environ.get("HOSC_LPIPS_WEIGHTS") or try_to_load_from_cache(
        _REPOSITORY, _WEIGHTS_FILE_NAME
    )
    if isinstance(local_path, str):
        return local_path
    log.warning("Downloading the VGG-16 weights for LPIPS from huggingface.co (550 MB, once).")
    return hf_hub_download(_REPOSITORY, _WEIGHTS_FILE_NAME)


def _load_network() -> Any:
    with safetensors.safe_open(_fetch_weights_file(), "pt") as file:
        import lpips

        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            warnings.simplefilter("ignore")  # lpips uses deprecated torchvision arguments.
            network = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
        # The package's linear heads are in a format that loads only with weights_only=False.
        heads_path = Path(lpips.__file__).with_name("weights") / "v0.1/vgg.pth"
        network.load_state_dict(torch.load(heads_path, "cpu", weights_only=False), strict=False)
        # lpips's "slice2.5.weight" is "features.5.weight" in the file.
        keys = {name: f"features.{name.partition('.')[2]}" for name in network.net.state_dict()}
        network.net.load_state_dict({name: file.get_tensor(key) for name, key in keys.items()})
    return network
