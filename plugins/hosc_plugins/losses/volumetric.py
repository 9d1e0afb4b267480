from torch import Tensor

from hosc_lightning import Loss, RadianceField, Rays


class Volumetric(Loss):
    """Squared error of the volume-rendered colour of each ray.

    Args:
        alpha_weight: Weight of the squared error between a ray's opacity and its pixel's alpha.
        spread_weight: Weight of mip-NeRF 360's distortion loss, in log distance. It concentrates
            each ray's render weights, which removes floaters.
    """

    batch_type = Rays

    def __init__(self, alpha_weight: float = 0.0, spread_weight: float = 0.0) -> None:
        super().__init__()
        self.alpha_weight, self.spread_weight = alpha_weight, spread_weight

    def forward(self, field: RadianceField, chunk: Rays) -> Tensor:
        rendering = field.render(chunk.origins, chunk.directions, chunk.distances, chunk.lengths)
        errors = (rendering.rgb - chunk.pixels[:, :3]).square().mean(dim=1)
        chunk.errors.copy_(errors.detach())
        alpha_errors = (rendering.opacity - chunk.pixels[:, 3]).nan_to_num()
        total = errors.sum() + self.alpha_weight * alpha_errors.square().sum()
        if self.spread_weight:
            total = total + self.spread_weight * _compute_distortion_loss(
                rendering.weights, chunk.distances
            )
        return total


def _compute_distortion_loss(weights: Tensor, distances: Tensor) -> Tensor:
    """Return ``sum_ij w_i w_j |log t_i - log t_j|``, summed over rays.

    ``weights`` and ``distances`` are ``(rays, samples)``, with ``distances`` ascending in each ray.
    """
    moments = weights * distances.clamp(min=1e-9).log()
    return 2 * (moments * weights.cumsum(1) - weights * moments.cumsum(1)).sum()
