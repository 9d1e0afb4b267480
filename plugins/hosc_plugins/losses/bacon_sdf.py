import torch
from torch import Tensor, nn

from hosc_lightning import Distances, Loss


class BaconSdf(Loss):
    """BACON's coarse-to-fine loss: squared error, downweighted far from the surface.

    Args:
        coarse_weight: Weight of the points that are sampled far from the surface.
        eikonal_weight: Weight of ``(|gradient| - 1)**2``, which enforces a distance function.
            It requires second derivatives, which make a step several times slower.
    """

    batch_type = Distances

    def __init__(self, coarse_weight: float = 0.01, eikonal_weight: float = 0.0) -> None:
        super().__init__()
        self.coarse_weight, self.eikonal_weight = coarse_weight, eikonal_weight
        self.needs_derivatives = eikonal_weight != 0

    def forward(self, field: nn.Module, chunk: Distances) -> Tensor:
        points = chunk.points.detach().requires_grad_(self.needs_derivatives)
        distances = field(points)[:, 0]
        errors = (distances - chunk.distances).square()
        total = errors.where(chunk.fine, self.coarse_weight * errors).sum()
        if self.needs_derivatives:
            (gradients,) = torch.autograd.grad(distances.sum(), points, create_graph=True)
            total = total + self.eikonal_weight * (gradients.norm(dim=1) - 1).square().sum()
        return total
