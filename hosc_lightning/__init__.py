"""Fit neural fields with HOSC and its rival activations.

Names are imported on first use, so that ``load`` never pays for importing Lightning.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hosc_lightning import analysis as analysis
    from hosc_lightning.api.export import export as export
    from hosc_lightning.api.fit import fit as fit
    from hosc_lightning.api.render import render as render
    from hosc_lightning.contracts.activation import Activation as Activation
    from hosc_lightning.contracts.activation import Role as Role
    from hosc_lightning.contracts.batches import Distances as Distances
    from hosc_lightning.contracts.batches import Rays as Rays
    from hosc_lightning.contracts.batches import Samples as Samples
    from hosc_lightning.contracts.dataset import Dataset as Dataset
    from hosc_lightning.contracts.dataset import find_data as find_data
    from hosc_lightning.contracts.encoding import Encoding as Encoding
    from hosc_lightning.contracts.errors import DataNotFoundError as DataNotFoundError
    from hosc_lightning.contracts.errors import DivergedError as DivergedError
    from hosc_lightning.contracts.errors import UserError as UserError
    from hosc_lightning.contracts.errors import require_at_most as require_at_most
    from hosc_lightning.contracts.errors import require_positive as require_positive
    from hosc_lightning.contracts.loss import Loss as Loss
    from hosc_lightning.contracts.periodic import PeriodicActivation as PeriodicActivation
    from hosc_lightning.contracts.scene import Cameras as Cameras
    from hosc_lightning.contracts.scene import Scene as Scene
    from hosc_lightning.contracts.scene import Views as Views
    from hosc_lightning.contracts.signals import Audio as Audio
    from hosc_lightning.contracts.signals import Image as Image
    from hosc_lightning.contracts.signals import Video as Video
    from hosc_lightning.contracts.spool import spool as spool
    from hosc_lightning.contracts.surface import Surface as Surface
    from hosc_lightning.fields.coordinate import CoordinateField as CoordinateField
    from hosc_lightning.fields.derivatives import gradient as gradient
    from hosc_lightning.fields.derivatives import laplacian as laplacian
    from hosc_lightning.fields.distance import DistanceField as DistanceField
    from hosc_lightning.fields.radiance import RadianceField as RadianceField
    from hosc_lightning.geometry.cameras import camera_rays as camera_rays
    from hosc_lightning.geometry.cameras import look_at as look_at
    from hosc_lightning.io.run import Run as Run
    from hosc_lightning.io.storage import load as load
    from hosc_lightning.tasks.audio import AudioTask as AudioTask
    from hosc_lightning.tasks.image import ImageTask as ImageTask
    from hosc_lightning.tasks.nerf import NerfTask as NerfTask
    from hosc_lightning.tasks.sdf import SdfTask as SdfTask
    from hosc_lightning.tasks.video import VideoTask as VideoTask

_MODULES = {
    "fit": "api.fit",
    "export": "api.export",
    "render": "api.render",
    "gradient": "fields.derivatives",
    "laplacian": "fields.derivatives",
    "Activation": "contracts.activation",
    "Role": "contracts.activation",
    "Samples": "contracts.batches",
    "Dataset": "contracts.dataset",
    "find_data": "contracts.dataset",
    "Encoding": "contracts.encoding",
    "DivergedError": "contracts.errors",
    "DataNotFoundError": "contracts.errors",
    "require_at_most": "contracts.errors",
    "UserError": "contracts.errors",
    "require_positive": "contracts.errors",
    "Loss": "contracts.loss",
    "PeriodicActivation": "contracts.periodic",
    "Audio": "contracts.signals",
    "Image": "contracts.signals",
    "CoordinateField": "fields.coordinate",
    "load": "io.storage",
    "Run": "io.run",
    "AudioTask": "tasks.audio",
    "ImageTask": "tasks.image",
    "Rays": "contracts.batches",
    "Cameras": "contracts.scene",
    "Scene": "contracts.scene",
    "Views": "contracts.scene",
    "RadianceField": "fields.radiance",
    "camera_rays": "geometry.cameras",
    "look_at": "geometry.cameras",
    "NerfTask": "tasks.nerf",
    "Video": "contracts.signals",
    "spool": "contracts.spool",
    "VideoTask": "tasks.video",
    "Distances": "contracts.batches",
    "Surface": "contracts.surface",
    "DistanceField": "fields.distance",
    "SdfTask": "tasks.sdf",
}
__all__ = ["analysis", *_MODULES]


def __getattr__(name: str) -> Any:
    if name == "analysis":
        return import_module(f"{__name__}.analysis")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
