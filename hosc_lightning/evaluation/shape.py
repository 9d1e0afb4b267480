"""Evaluating signed distance fields."""

import logging
from collections import deque
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.contracts.surface import Surface
from hosc_lightning.distributed import get_rank, map_across_ranks
from hosc_lightning.evaluation.evaluator import Evaluation, Evaluator, distributed_inference
from hosc_lightning.evaluation.metrics.shapes import ChamferDistance, VolumeIoU
from hosc_lightning.fields.distance import DistanceField
from hosc_lightning.geometry import meshing
from hosc_lightning.geometry.reference_sdf import (
    ReferenceSdf,
    compute_face_normals,
    sample_triangles,
)

log = logging.getLogger(__name__)

_FALLBACK_RESOLUTION = 64
_MIN_IOU = 0.5


class ShapeEvaluator(Evaluator):
    """Computes the IoU on a grid and the Chamfer distance of its mesh, in the normalised frame.

    Args:
        surface: The target, which defines the frame.
        reference: Its true distances.
        resolution: Grid points along each axis.
    """

    def __init__(self, surface: Surface, reference: ReferenceSdf, resolution: int) -> None:
        self.surface, self.reference, self.resolution = surface, reference, resolution

    def evaluate(self, field: DistanceField) -> Evaluation:
        device, side = field.side.device, self.surface.side
        centre = torch.from_numpy(self.surface.centre).to(device)
        iou = VolumeIoU(sync_on_compute=False)

        def compute_true_distances(points: Tensor) -> Tensor:
            def query(rows: Tensor) -> Tensor:
                return torch.from_numpy(
                    self.reference.compute_distances(rows.numpy(force=True))
                ).to(device)

            return map_across_ranks(query, points.to(device)).cpu()

        with distributed_inference(field, 8 * self.resolution**2) as function:

            def predict_distances(points: Tensor) -> Tensor:
                return (function(centre + side * points.to(device).double())[:, 0] / side).cpu()

            def score_slabs(resolution: int) -> Iterator[Tensor]:
                functions = predict_distances, compute_true_distances
                pairs = zip(
                    *(meshing.evaluate_sdf_slabs(f, resolution) for f in functions), strict=True
                )
                for index, (prediction, target) in enumerate(pairs):
                    unshared = slice(min(index, 1), None)  # Consecutive slabs share a plane.
                    iou.update(prediction[unshared] < 0, target[unshared] < 0)
                    yield prediction

            resolution = self._select_resolution(predict_distances, compute_true_distances)
            if get_rank() != 0:
                deque(score_slabs(resolution), maxlen=0)
                return Evaluation({})
            vertices, faces = meshing.extract_mesh(score_slabs(resolution), resolution)
        chamfer = self._compute_chamfer(vertices, faces, resolution)
        metrics = {"iou": iou.compute().item(), **chamfer, "resolution": resolution}
        is_failure = metrics["iou"] < _MIN_IOU
        failure = f"its IoU is only {metrics['iou']:.2f}" if is_failure else None
        return Evaluation(metrics, (self.surface.centre + side * vertices, faces), failure)

    def _select_resolution(
        self, prediction: meshing.DistanceFunction, target: meshing.DistanceFunction
    ) -> int:
        resolution, fallback = self.resolution, _FALLBACK_RESOLUTION
        if resolution <= fallback or not meshing.is_poor_fit(target, prediction, resolution):
            return resolution
        log.warning("The field is far from fitted, so it is meshed at resolution %d.", fallback)
        return fallback

    def _compute_chamfer(
        self, vertices: np.ndarray, faces: np.ndarray, resolution: int
    ) -> dict[str, float]:
        """Return the distance, and its floor: that between two samples of the true surface."""
        if len(faces) == 0:
            log.warning("The field has no surface, so its mesh is empty: train it for longer.")
            return {}
        point_count, rng = 2 * resolution**2, np.random.default_rng(0)
        cumulative_area = compute_face_normals(vertices, faces)[1].cumsum()
        prediction = sample_triangles(vertices, faces, cumulative_area, point_count, rng)[0]
        target, resampled = (self.reference.sample_surface(point_count, rng) for _ in range(2))
        return {
            name: ChamferDistance()(torch.from_numpy(points), torch.from_numpy(target)).item()
            for name, points in {"chamfer": prediction, "chamfer_floor": resampled}.items()
        }
