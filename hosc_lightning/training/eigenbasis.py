"""Eigenbases of stacks of covariance matrices (layers, N, N), with eigenvectors as columns."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

# Added to a covariance of trace 1. It bounds the condition number, which Cholesky QR squares.
_SHIFT = 1e-6


def compute_eigenbasis(covariance: Tensor) -> Tensor:
    """Return the eigenvectors, by descending eigenvalue. This synchronises with the host."""
    vectors = torch.linalg.eigh(covariance.double().nan_to_num(0, 0, 0)).eigenvectors
    return vectors.flip(-1).to(covariance.dtype)


def refine_eigenbasis(
    covariance: Tensor, basis: Tensor, use_cholesky: bool
) -> tuple[Tensor, Tensor]:
    """Take one step of orthogonal iteration from ``basis``.

    Args:
        covariance: (layers, N, N).
        basis: (layers, N, N), the previous estimate.
        use_cholesky: Orthonormalise by shifted Cholesky QR in float64, which a GPU runs in
            batches. Householder QR is faster on a CPU.

    Returns:
        The new basis, and the column (layers, N) of ``basis`` that each of its columns came from.
    """
    dtype = basis.dtype
    if use_cholesky:
        covariance, basis = covariance.double(), basis.double()
        identity = torch.eye(basis.shape[1], dtype=basis.dtype, device=basis.device)
        trace = covariance.diagonal(dim1=1, dim2=2).sum(1).clamp(min=1e-300)
        covariance = covariance / trace[:, None, None] + _SHIFT * identity
    images = covariance @ basis
    order = (basis * images).sum(1).argsort(dim=1, descending=True, stable=True)
    images = images.take_along_dim(order[:, None], 2)
    if not use_cholesky:
        return torch.linalg.qr(images).Q, order
    images = normalize(images, dim=1)
    factor, info = torch.linalg.cholesky_ex(images.mT @ images + 1e-14 * identity, upper=True)
    refined = torch.linalg.solve_triangular(factor, images, upper=True, left=False)
    unchanged = basis.take_along_dim(order[:, None], 2)
    return refined.where(info[:, None, None] == 0, unchanged).to(dtype), order
