import pytest
import torch

from hosc_lightning.data import inpainting


@pytest.mark.parametrize("shape", [(900,), (70, 50), (24, 20, 22)])
def test_blockwise_inpainting_matches_single_block(monkeypatch, shape):
    is_known = torch.rand(shape) > 0.4
    values = torch.rand(shape) * is_known
    expected = inpainting.inpaint_with_spline(values, is_known)
    monkeypatch.setattr(inpainting, "_SAMPLES_PER_BLOCK", 400)
    torch.testing.assert_close(
        inpainting.inpaint_with_spline(values, is_known), expected, atol=0.012, rtol=0
    )
    assert torch.equal(expected[is_known], values[is_known])


def test_inpainting_recovers_plane_in_hole_larger_than_block(monkeypatch):
    monkeypatch.setattr(inpainting, "_SAMPLES_PER_BLOCK", 400)
    plane = torch.linspace(0, 0.6, 128)[:, None] + torch.linspace(0, 0.4, 128)
    is_known = torch.nn.functional.pad(torch.zeros(60, 60, dtype=bool), [34] * 4, value=True)
    torch.testing.assert_close(
        inpainting.inpaint_with_spline(plane * is_known, is_known), plane, atol=0.012, rtol=0
    )
