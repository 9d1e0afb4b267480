"""The NeRF task."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.batches import Rays
from hosc_lightning.contracts.encoding import Encoding
from hosc_lightning.contracts.errors import UserError, require_at_most, require_positive
from hosc_lightning.contracts.metadata import SceneMetadata
from hosc_lightning.contracts.scene import Scene
from hosc_lightning.data.occupancy import find_candidate_cells
from hosc_lightning.data.ray_sampler import RaySampler
from hosc_lightning.data.sampler import MAX_BATCH_SIZE
from hosc_lightning.evaluation.metrics import fidelity
from hosc_lightning.evaluation.previews.videos import preview_views
from hosc_lightning.evaluation.scene import SceneEvaluator
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.geometry.bounds import compute_camera_box, compute_visual_hull_box
from hosc_lightning.io.previews import Preview
from hosc_lightning.io.views import RenderedViews
from hosc_lightning.tasks.base import Task
from hosc_lightning.training.callbacks.step_loop import StepRecord

_MAX_SAMPLES_PER_RAY = 4096


class NerfTask(Task):
    """Fits a radiance field to posed images.

    Args:
        signal: The scene to fit.
        activation: The activation plugin.
        encoding: The encoding plugin, for positions.
        width: Neurons per layer of the density network.
        depth: Hidden-to-hidden layers of the density network: the paper's four layers are depth 2.
        features: The number of features that the density network passes to the colour network.
        colour_width: Neurons per layer of the colour network; by default, ``width``.
        colour_depth: Hidden-to-hidden layers of the colour network; by default, ``depth``.
        density_gain: Multiplies the density network's output before the exponential.
        capture_damping: Multiplies ``density_gain`` in an unbounded scene, where a density that
            learns too fast converges before the views agree on depth.
        colour_gain: Multiplies the colour network's output before the sigmoid.
        view_gain: Multiplies the viewing direction. A lower value reduces view dependence.
        batch_size: Rays in the global batch.
        bound: Half the side of the scene's cube, which is centred on the origin. By default, the
            bounds are estimated from the views.
        calibration: The scene extent in pixels that the first layer is tuned for. Each axis is
            scaled by the scene's extent divided by this. If it is null, the scene spans [-1, 1].
        carve: Before the first step, clear the cells that the alpha masks show to be empty.
        even_share: The fraction of rays drawn uniformly. The rest are importance-sampled by error.
        samples: The maximum number of samples per training ray, after resampling.
        step_pixels: The length of a marching step, in pixel footprints.
        first_stride: The initial multiplier of the marching step. It decays to 1 over the first
            third of the budget.
        resolution: Cells along each axis of the occupancy grid.
    """

    signal_type = Scene
    batch_type = Rays
    failure_advice = (
        "Train for longer (--trainer.max_steps), lower --model.optimizer.lr, and check that each "
        "transform_matrix is camera-to-world with -z forward."
    )
    signal: Scene
    field: RadianceField
    sampler: RaySampler

    def __init__(
        self,
        signal: Scene,
        activation: Activation,
        encoding: Encoding,
        width: int = 182,
        depth: int = 2,
        features: int = 182,
        colour_width: int | None = None,
        colour_depth: int | None = None,
        density_gain: float = 1.0,
        capture_damping: float = 1.0,
        colour_gain: float = 1.0,
        view_gain: float = 1.0,
        batch_size: int | None = None,
        bound: float | None = None,
        calibration: float | None = None,
        carve: bool = True,
        even_share: float = 1.0,
        samples: int = 16,
        step_pixels: float = 1.0,
        first_stride: float = 1.0,
        resolution: int = 128,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(batch_size=batch_size, bound=bound, calibration=calibration)
        require_positive(samples=samples, step_pixels=step_pixels, first_stride=first_stride)
        require_at_most(MAX_BATCH_SIZE, batch_size=batch_size)
        require_at_most(_MAX_SAMPLES_PER_RAY, samples=samples)
        if not 0 <= even_share <= 1:
            raise UserError(f"even_share must be from 0 to 1, got {even_share}")
        self.signal, self.bound, self.calibration, self.carve = signal, bound, calibration, carve
        self.step_pixels, is_masked = step_pixels, signal.is_masked
        unbounded = bound is None and not is_masked
        self.field = RadianceField(
            activation,
            encoding,
            width,
            depth,
            features,
            width if colour_width is None else colour_width,
            depth if colour_depth is None else colour_depth,
            density_gain * (capture_damping if unbounded else 1),
            colour_gain,
            view_gain,
            resolution,
            unbounded,
            detail=max(signal.train.cameras.size) * (1 if is_masked else 2),
        )
        self.sampler = RaySampler(
            signal, self.field, batch_size or 4096, even_share, samples, first_stride
        )
        self.evaluator = SceneEvaluator(signal, samples)

    def calibrate(self) -> None:
        """Set the field's bounds, step size, scale and occupancy from the training views."""
        field, views = self.field.cpu(), self.signal.train
        if self.bound is not None:
            box: Tensor | None = self.bound * torch.tensor([[-1.0] * 3, [1.0] * 3])
        else:
            box = (
                compute_camera_box(views, 0.5)
                if field.unbounded
                else compute_visual_hull_box(views)
            )
        if box is not None:
            field.bounds.copy_(box)
            cells = find_candidate_cells(field, views, self.carve and not field.unbounded)
        if box is None or len(cells) == 0:
            raise UserError(
                "the training views agree on no part of space: check that each transform_matrix "
                "is camera-to-world with -z forward, and that the images are not fully transparent"
            )
        camera_distances = (views.cameras.poses[:, :, 3] - box.mean(0)).norm(dim=1)
        pixel_angle = 1 / views.cameras.intrinsics[:, :2].median()
        field.near.copy_(0.3 * camera_distances.min())
        field.growth.copy_(self.step_pixels * pixel_angle)
        if field.unbounded:
            # A uniform backdrop is the median colour, so it needs no density to reproduce it.
            field.background.copy_(views.pixels[..., :3].flatten(0, 2).median(0).values)
        if self.calibration is not None:
            extent = (box[1] - box[0]) * (2 if field.unbounded else 1)
            pixel_footprint = camera_distances.median() * pixel_angle
            field.geometry.scale.copy_(extent / pixel_footprint / self.calibration)
        self.sampler.set_candidate_cells(cells)

    def compute_train_metrics(self, record: StepRecord) -> dict[str, float]:
        """Return the PSNR of the training views, estimated from the step's rays."""
        return {"psnr": fidelity.compute_psnr(record.sampler_mse)}

    def write_reconstruction(self, reconstruction: RenderedViews, directory: Path) -> Path:
        return reconstruction.write(directory)

    def make_previews(self, reconstruction: RenderedViews) -> list[Preview]:
        return preview_views(self.signal.test, reconstruction.images)

    def describe_signal(self) -> SceneMetadata:
        return SceneMetadata(
            self.signal.train.cameras.to_json(), self.signal.test.cameras.to_json()
        )
