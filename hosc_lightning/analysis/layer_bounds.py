"""The Jacobian of one layer: its bound, its measured norm and its saturated neurons."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hosc_lightning.contracts.activation import Activation

_SATURATION_THRESHOLD = 0.01
_MAX_DENSE_ENTRIES = 2**21
_CANDIDATE_ROW_COUNT, _POWER_ITERATIONS = 64, 30


@dataclass(frozen=True)
class LayerBound:
    """Bounds on the spectral norm of the Jacobian of ``activation(W x + b)``.

    Attributes:
        lipschitz: The activation's Lipschitz constant.
        closed_form: Whether the plugin defines ``lipschitz``. If not, it is the maximum slope at
            the sampled pre-activations.
        weight_norm: The spectral norm of ``W``.
        bound: ``lipschitz * weight_norm``.
        largest: The maximum norm found at the sampled points.
        saturated: The fraction of (point, neuron) pairs whose slope is below 1% of ``lipschitz``.
            It is ``None`` if the activation couples its neurons.
    """

    lipschitz: float
    closed_form: bool
    weight_norm: float
    bound: float
    largest: float
    saturated: float | None


def compute_spectral_norms(matrices: Tensor) -> Tensor:
    """Return the spectral norms ``(...)`` of ``matrices`` ``(..., rows, columns)``."""
    if 1 in matrices.shape[-2:]:  # A vector's Frobenius norm is equal, and needs no SVD.
        return torch.linalg.matrix_norm(matrices)
    return torch.linalg.matrix_norm(matrices, 2)


def compute_layer_bound(
    activation: Activation, weight: Tensor, pre_activations: Tensor, width: int
) -> LayerBound:
    """Bound and measure the Jacobian of a layer.

    Args:
        activation: Follows the layer's affine map.
        weight: ``W``, ``(out, in)``.
        pre_activations: ``(N, out)``. Only the leading rows are used if memory is limited.
        width: The number of neurons.
    """
    blocks = _compute_jacobian_blocks(activation, pre_activations, width)
    slopes, closed_form = compute_spectral_norms(blocks), activation.lipschitz
    constant = float(slopes.max()) if closed_form is None else closed_form
    weight_norm = float(compute_spectral_norms(weight))
    candidate_indices = slopes.norm(dim=1).argsort(descending=True)[:_CANDIDATE_ROW_COUNT]
    saturated_fraction = float((slopes < _SATURATION_THRESHOLD * constant).double().mean())
    return LayerBound(
        lipschitz=constant,
        closed_form=closed_form is not None,
        weight_norm=weight_norm,
        bound=constant * weight_norm,
        largest=_estimate_max_norm(blocks[candidate_indices], weight),
        saturated=saturated_fraction if slopes.shape[1] == width else None,
    )


@torch.enable_grad()
def _compute_jacobian_blocks(activation: Activation, inputs: Tensor, width: int) -> Tensor:
    """Return each neuron's Jacobian, ``(N, width, out, in)``: 1 x 1, or 2 x 2 if it is complex.

    An activation that couples its neurons gives one dense block per row, for as many rows as fit
    in ``_MAX_DENSE_ENTRIES``.
    """
    inputs = inputs.detach().requires_grad_()
    outputs = activation(inputs.clone())

    def compute_vjp(cotangent: Tensor) -> Tensor:
        return torch.autograd.grad(outputs, inputs, cotangent, retain_graph=True)[0]

    if inputs.shape[1] % width == outputs.shape[1] % width == 0:
        masks = torch.eye(outputs.shape[1] // width).to(outputs).repeat_interleave(width, dim=1)
        vjps = torch.stack([compute_vjp(mask.expand_as(outputs)) for mask in masks], dim=1)
        blocks = vjps.unflatten(2, (-1, width)).permute(0, 3, 1, 2)
        test_vector = torch.arange(outputs.shape[1]).to(outputs).cos().expand_as(outputs)
        if width == 1 or torch.allclose(
            _multiply_block_diagonal(blocks.mT, test_vector), compute_vjp(test_vector)
        ):
            return blocks
    row_count = max(1, _MAX_DENSE_ENTRIES // (inputs.shape[1] * outputs.shape[1]))
    return _compute_jacobian_blocks(activation, inputs[:row_count], 1)


def _multiply_block_diagonal(blocks: Tensor, vectors: Tensor) -> Tensor:
    """Map ``(N, in * width)`` to ``(N, out * width)`` by ``blocks`` ``(N, width, out, in)``."""
    components = vectors.unflatten(1, (-1, blocks.shape[1]))
    return (blocks.permute(0, 2, 3, 1) * components[:, None]).sum(2).flatten(1)


def _estimate_max_norm(blocks: Tensor, weight: Tensor) -> float:
    """Run power iteration on each row's ``blocks @ weight``. It converges from below."""
    vectors = torch.arange(weight.shape[1]).to(weight).cos().expand(len(blocks), -1)
    for _ in range(_POWER_ITERATIONS):
        unit_vectors = torch.nn.functional.normalize(vectors, dim=1)
        products = _multiply_block_diagonal(blocks, unit_vectors @ weight.T)
        vectors = _multiply_block_diagonal(blocks.mT, products) @ weight
    return float(products.norm(dim=1).max())
