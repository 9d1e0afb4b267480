import torch

from hosc_lightning.geometry.bounds import compute_visual_hull_box
from hosc_lightning.geometry.occupancy import (
    compute_cell_indices,
    compute_cell_points,
    contract_points,
    count_visible_views,
    uncontract_points,
)
from hosc_plugins.datasets.blender.spheres import generate_sphere_scene


def test_contraction_and_cell_indexing_round_trip():
    points = 5 * torch.randn(500, 3, dtype=torch.float64)
    assert contract_points(points).abs().max() < 1
    torch.testing.assert_close(uncontract_points(contract_points(points)), points)
    cells = torch.arange(7**3)
    assert compute_cell_indices(compute_cell_points(cells, 7), 7).tolist() == cells.tolist()


def test_carving_keeps_object_and_gives_tight_box():
    views = generate_sphere_scene(48).train
    directions = torch.nn.functional.normalize(torch.randn(2000, 3), dim=1)
    assert (count_visible_views(views, 0.6 * directions, radius=0.02) == 25).all()
    outside = 1.5 * directions[directions[:, 2] > 0]
    assert (count_visible_views(views, outside, radius=0.02) == 0).all()
    box = compute_visual_hull_box(views)
    object_box = torch.tensor([[-0.8, -0.85, -0.6], [1.15, 1.05, 0.8]])
    assert (box[0] <= object_box[0]).all()
    assert (box[1] >= object_box[1]).all()
    assert (box - object_box).abs().max() < 0.4
