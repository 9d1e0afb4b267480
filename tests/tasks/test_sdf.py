import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from hosc_lightning import Distances, SdfTask, fit, load
from hosc_lightning.data.distance_sampler import DistanceSampler
from hosc_lightning.data.sampler import SamplerPlacement, StepContext
from hosc_lightning.geometry.reference_sdf import build_reference_sdf
from hosc_plugins.activations.hosc import Hosc
from hosc_plugins.datasets.mesh import read_surface
from hosc_plugins.encodings.identity import Identity
from hosc_plugins.losses.bacon_sdf import BaconSdf

SMALL_SETTINGS = {"width": 32, "depth": 1, "batch_size": 1024, "model.resolution": 48}
CENTRE = np.array([4e6, -30, 5])


def test_sdf_reconstruction_preserves_input_units_and_position(
    mesh_path, hosc_train, run_expecting_user_error
):
    run = fit(mesh_path, max_steps=300, **SMALL_SETTINGS)
    assert run.metrics["iou"] > 0.97
    assert run.metrics["chamfer"] == pytest.approx(run.metrics["chamfer_floor"], rel=0.1)
    assert str(run.metrics["iou"]) in hosc_train("test", run.path).out
    hosc_train("render", run.field_path, "--resolution=70", "--out=fine.obj")
    meshes = [trimesh.load(path) for path in (run.path / "reconstruction.ply", "fine.obj")]
    assert len(meshes[1].faces) > 2 * len(meshes[0].faces)
    for mesh in meshes:
        mesh.vertices -= CENTRE
        assert mesh.is_watertight
        assert mesh.volume == pytest.approx(4 / 3 * np.pi * 20**3, rel=0.03)
        np.testing.assert_allclose(np.linalg.norm(mesh.vertices, axis=1), 20, atol=0.5)
    points = torch.tensor(CENTRE + np.outer([17, 20, 22, 500], [0, 0.6, 0.8]))
    *near_distances, far_distance = load(run)(points)[:, 0].tolist()
    assert near_distances == pytest.approx([-3, 0, 2], abs=0.7)
    assert 300 < far_distance < 500
    hosc_train("render", run.path, "--out=sphere.png", "--size=60x40")
    image = np.array(Image.open("sphere.png"))
    assert image.shape == (40, 60, 3)
    assert image[20, 30].max() < image[0, 0].min() == 255
    assert "resolution" in run_expecting_user_error("render", run.path, "--resolution=9000")
    assert ".ply" in run_expecting_user_error("render", run.path, "--out=a.mp4")


@pytest.mark.parametrize(
    "settings",
    [
        *({"activation": name} for name in ("siren", "finer", "gauss", "wire", "relu")),
        {"encoding": "identity", "lr": 2e-3},
        {"model.loss.eikonal_weight": 1e-5},
    ],
)
def test_sdf_converges_with_non_default_plugin(mesh_path, settings):
    assert fit(mesh_path, max_steps=150, **SMALL_SETTINGS, **settings).metrics["iou"] > 0.85


def test_paper_config_halves_loss_on_generated_shape():
    pytest.importorskip("open3d")
    losses = fit(config="paper/sdf.yaml", max_steps=60, **SMALL_SETTINGS).curves["loss"]
    assert losses[-1] < losses[0] / 2


def test_untrained_field_is_meshed_at_low_resolution_with_warning(mesh_path, caplog):
    task = SdfTask(read_surface(mesh_path), Hosc(), Identity(), 16, 1, loss=BaconSdf())
    assert task.evaluate().metrics["resolution"] == 64
    assert "far from fitted" in caplog.text


def test_bacon_loss_matches_closed_form():
    chunk = Distances(torch.eye(3)[:2], torch.tensor([1.0, 2.0]), torch.tensor([True, False]))

    def linear_field(points):
        return 3 * points[:, :1]

    assert BaconSdf()(linear_field, chunk).item() == pytest.approx(4 + 0.01 * 4)
    assert BaconSdf(eikonal_weight=0.5)(linear_field, chunk).item() == pytest.approx(
        4.04 + 0.5 * 2 * 4
    )


@pytest.mark.parametrize("is_static", [False, True])
def test_batches_follow_protocol_and_depend_only_on_seed_and_index(mesh_path, is_static):
    reference_sdf, cpu = build_reference_sdf(read_surface(mesh_path)), torch.device("cpu")

    def sample_batches(indices, rank_slice):
        sampler = DistanceSampler(reference_sdf, 4000, 0.1, 0.001, reuse=2)
        sampler.start(SamplerPlacement(cpu, rank_slice, 7, is_static))
        for index in indices:
            sampler.prefetch(index)
            yield sampler.sample_batch(StepContext(None, None, torch.tensor([index]), None))
        sampler.stop()

    slot_count = 2**20 // 4000
    indices = [3, 3 + slot_count, 3 + 2 * slot_count]
    initial, reused, replaced = sample_batches(indices, slice(None))
    (rank_rows,) = sample_batches(indices[2:], slice(5, 9))
    assert torch.equal(initial.points, reused.points)
    assert not torch.equal(initial.points, replaced.points)
    assert torch.equal(rank_rows.points, replaced.points[5:9])
    assert initial.points.abs().max() <= 0.5
    assert initial.fine.sum() == 2000
    assert initial.distances[initial.fine].std() == pytest.approx(0.001 * 2**0.5, rel=0.1)
    torch.testing.assert_close(
        initial.distances, initial.points.norm(dim=1) - 0.45, atol=3e-3, rtol=0
    )
