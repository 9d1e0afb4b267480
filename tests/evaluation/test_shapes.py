import math

import pytest
import torch

from hosc_lightning.evaluation.metrics.shapes import ChamferDistance, VolumeIoU


def sample_sphere(radius, count=20000):
    return radius * torch.nn.functional.normalize(torch.randn(count, 3), dim=1)


def test_chamfer_of_concentric_spheres_is_squared_gap_plus_sampling_floor():
    floor = 2 * (4 * math.pi * 0.4**2) / (math.pi * 20000)
    assert ChamferDistance()(sample_sphere(0.4), sample_sphere(0.4)) == pytest.approx(
        floor, rel=0.03
    )
    assert ChamferDistance()(sample_sphere(0.39), sample_sphere(0.41)) == pytest.approx(
        8e-4 + floor, rel=0.01
    )


def test_iou_accumulated_over_chunks_matches_volume_ratio():
    axis, iou = torch.linspace(-0.5, 0.5, 100), VolumeIoU()
    for radii in torch.cartesian_prod(axis, axis, axis).norm(dim=1).split(70000):
        iou.update(radii < 0.3, radii < 0.4)
    assert iou.compute() == pytest.approx(0.75**3, abs=0.005)
