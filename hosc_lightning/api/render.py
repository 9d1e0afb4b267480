"""Rendering a stored field. It needs only ``field.safetensors``, and never imports Lightning."""

import pkgutil
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from hosc_lightning.api.output_policy import OutputPolicy
from hosc_lightning.io.atomic import translate_write_errors
from hosc_lightning.io.storage import load
from hosc_lightning.rendering.options import Renderer, RenderOptions, RenderTarget
from hosc_lightning.tasks.specs import get_spec_for_signal_kind


def render(
    run: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    **flags: Any,
) -> Path:
    """Render a field, as ``hosc-train render`` does, and return the path that was written.

    Args:
        run: A run, its directory, or a ``field.safetensors``.
        out: The output, whose suffix selects its format. By default, a file beside the field.
        overwrite: Replace an existing file outside the run directory.
        flags: The command's flags by name, such as ``scale=4``, ``size=(1280, 720)``,
            ``crop=(0, 0, 64, 64)``, ``map="gradient"`` or ``sample_rate=48000``.
    """
    source, options, field = Path(run), RenderOptions(**flags), load(run)
    spec = get_spec_for_signal_kind(field.signal.get("kind"))
    options.validate(spec.metadata_type.kind, spec.render_options)
    name = spec.render_file_name.format(map=options.map or "render", views=options.views)
    path = (source if source.is_dir() else source.parent) / name if out is None else Path(out)
    check_path = partial(OutputPolicy(source, overwrite).check, is_default=out is None)
    if not path.is_dir():
        check_path(path)
    renderer: Renderer = pkgutil.resolve_name(spec.renderer_path)
    field.to("cuda" if torch.cuda.is_available() else "cpu")
    metadata = spec.metadata_type.from_dict(field.signal)
    with translate_write_errors(path):
        renderer(field, metadata, RenderTarget(path, check_path), options)
    return path
