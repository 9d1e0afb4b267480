"""Evaluating radiance fields."""

from statistics import fmean

import torch
from torch import Tensor

from hosc_lightning.contracts.scene import Scene
from hosc_lightning.distributed import get_rank, map_across_ranks
from hosc_lightning.evaluation.evaluator import Evaluation, Evaluator, describe_failure
from hosc_lightning.evaluation.metrics.views import compute_view_metrics
from hosc_lightning.fields.inference import inference_context
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.io.views import RenderedViews
from hosc_lightning.rendering.marching import render_view


class SceneEvaluator(Evaluator):
    """Averages metrics over the test views, whose rays have about ``points_per_ray`` samples."""

    def __init__(self, scene: Scene, points_per_ray: int) -> None:
        self.views, self.train_views, self.points_per_ray = scene.test, scene.train, points_per_ray

    def evaluate(self, field: RadianceField) -> Evaluation:
        views, device = self.views, field.bounds.device

        def render_views(indices: Tensor) -> Tensor:
            images = [render_view(field, views.cameras, index) for index in indices.tolist()]
            return torch.stack(images)[..., :3]

        with inference_context(field, views.pixels[..., 0].numel() * self.points_per_ray):
            images = map_across_ranks(render_views, torch.arange(len(views.names), device=device))
        if get_rank() != 0:
            return Evaluation({})
        predictions = list(images.cpu())
        table = compute_view_metrics(predictions, views.pixels[..., :3], device)
        means = {name: fmean(values) for name, values in table.items()}
        is_same_size = self.train_views.cameras.size == views.cameras.size
        mean_image = self.train_views.pixels.mean(0 if is_same_size else (0, 1, 2))
        variance = 4 * fmean(
            float((view - mean_image)[..., :3].square().mean()) for view in views.pixels
        )
        failure = describe_failure(means["mse"], variance)
        return Evaluation(means, RenderedViews(predictions, views.names, table), failure)
