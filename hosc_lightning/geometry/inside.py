"""Point-in-mesh tests that tolerate holes, flipped faces and overlapping parts."""

from typing import Any

import numpy as np

_HEMISPHERE_DIRECTION_COUNT = 16


def _make_fibonacci_hemisphere(count: int) -> np.ndarray:
    """Return evenly spaced directions (count, 3), none along an axis or a diagonal."""
    height = (np.arange(count) + 0.37) / count
    angle = 0.7 + np.pi * (3 - 5**0.5) * np.arange(count)
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=1)


_HEMISPHERE = _make_fibonacci_hemisphere(_HEMISPHERE_DIRECTION_COUNT).astype(np.float32)
# A hole changes the parity of at most one of two opposite rays, so the pair detects it.
_ALL_RAY_DIRECTIONS = np.concatenate([_HEMISPHERE, -_HEMISPHERE])
_INITIAL_RAY_DIRECTIONS = np.stack([_HEMISPHERE[9], -_HEMISPHERE[9], _HEMISPHERE[4]])


def is_inside(
    scene: Any, normals: np.ndarray, points: np.ndarray, majority_threshold: float = 0.5
) -> np.ndarray:
    """Return whether a mesh encloses each of ``points``, (N,), by a majority vote of rays.

    A point is inside if most of its rays cross the surface an odd number of times, which flipped
    faces do not change. It is also inside if nearly all have a nonzero net crossing count (exits
    minus entries), as where two parts overlap. Three rays classify most points, and 32 the rest.

    Args:
        scene: The mesh, as an open3d ``RaycastingScene``.
        normals: (F, 3), its face normals.
        points: (N, 3), float32.
        majority_threshold: The fraction of rays that a majority must exceed.
    """
    odd_fraction, nonzero_fraction = _compute_crossing_fractions(
        scene, normals, points, _INITIAL_RAY_DIRECTIONS
    )
    inside = odd_fraction == 1
    ambiguous_indices = np.flatnonzero((nonzero_fraction > 0) & ~inside)
    for chunk in np.array_split(ambiguous_indices, 1 + len(ambiguous_indices) // 2**14):
        odd_fraction, nonzero_fraction = _compute_crossing_fractions(
            scene, normals, points[chunk], _ALL_RAY_DIRECTIONS
        )
        wins_tie = (odd_fraction == majority_threshold) & (nonzero_fraction > majority_threshold)
        inside[chunk] = (odd_fraction > majority_threshold) | wins_tie | (nonzero_fraction >= 0.9)
    return inside


def _compute_crossing_fractions(
    scene: Any, normals: np.ndarray, points: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fractions (N,) of rays whose net crossing count is odd, and is nonzero."""
    rays = np.concatenate(np.broadcast_arrays(points[:, None], directions), axis=2).reshape(-1, 6)
    net_crossings: np.ndarray = np.zeros(len(rays), np.int64)
    if len(rays):
        hits = scene.list_intersections(rays)
        ray_ids, face_ids = hits["ray_ids"].numpy(), hits["primitive_ids"].numpy()
        is_exit = (
            np.einsum("ij,ij->i", normals[face_ids], directions[ray_ids % len(directions)]) > 0
        )
        net_crossings = np.bincount(ray_ids, 2 * is_exit - 1, len(rays)).astype(np.int64)
    net_crossings = net_crossings.reshape(len(points), len(directions))
    return (net_crossings & 1).mean(1), (net_crossings != 0).mean(1)
