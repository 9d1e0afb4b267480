"""Chamfer distance and volume IoU."""

import torch
from scipy.spatial import KDTree
from torch import Tensor
from torchmetrics import Metric


class ChamferDistance(Metric):
    """The sum, over both directions, of the mean squared distance to the nearest neighbour.

    Each update takes one pair of point sets, (N, 3) and (M, 3). The result is the mean over pairs.

    >>> ChamferDistance()(torch.zeros(1, 3), torch.tensor([[1.0, 0, 0], [3.0, 0, 0]])).item()
    6.0
    """

    higher_is_better = False
    full_state_update = False
    total: Tensor
    pair_count: Tensor

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.add_state("total", torch.zeros((), dtype=torch.float64), "sum")
        self.add_state("pair_count", torch.tensor(0), "sum")

    def update(self, prediction: Tensor, target: Tensor) -> None:
        trees = [
            KDTree(points.numpy(force=True), balanced_tree=False) for points in (prediction, target)
        ]
        for source, destination in (trees, trees[::-1]):
            # In tree order, consecutive queries visit the same nodes, which is faster.
            distances = destination.query(source.data[source.indices], workers=-1)[0]
            self.total += float((distances**2).mean())
        self.pair_count += 1

    def compute(self) -> Tensor:
        return self.total / self.pair_count


class VolumeIoU(Metric):
    """Intersection over union of two boolean occupancy grids, accumulated over chunks.

    >>> VolumeIoU()(torch.tensor([True, True, False]), torch.tensor([False, True, False])).item()
    0.5
    """

    higher_is_better = True
    full_state_update = False
    intersection: Tensor
    union: Tensor

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.add_state("intersection", torch.tensor(0), "sum")
        self.add_state("union", torch.tensor(0), "sum")

    def update(self, prediction: Tensor, target: Tensor) -> None:
        self.intersection += (prediction & target).count_nonzero()
        self.union += (prediction | target).count_nonzero()

    def compute(self) -> Tensor:
        return self.intersection.double() / self.union.clamp(min=1)
