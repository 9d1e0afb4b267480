"""The signal of a signed distance field: a mesh, or points with normals."""

from dataclasses import dataclass

import numpy as np

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Signal

_CUBE_FILL_FRACTION = 0.9
_MIN_SINGULAR_VALUE_RATIO = 1e-6


@dataclass(frozen=True, eq=False)
class Surface(Signal):
    """A shape in its original units. It has either ``faces`` or ``normals``.

    Attributes:
        vertices: ``(V, 3)``.
        faces: ``(F, 3)`` vertex indices. The mesh may have holes and inconsistent winding.
        normals: ``(V, 3)``, not necessarily of unit length.
    """

    vertices: np.ndarray
    faces: np.ndarray | None = None
    normals: np.ndarray | None = None

    def __post_init__(self) -> None:
        vertices, faces, normals = self.vertices, self.faces, self.normals
        if len(vertices) == 0 or (faces is not None and len(faces) == 0):
            raise UserError("the shape is empty")
        if faces is None and (normals is None or not normals.any()):
            raise UserError("the points have no faces and no normals, so they have no interior")
        if not all(np.isfinite(array).all() for array in (vertices, normals) if array is not None):
            raise UserError("some vertices or normals are NaN or infinite")
        if faces is not None:
            if faces.min() < 0 or faces.max() >= len(vertices):
                raise UserError(f"a face has a vertex index outside [0, {len(vertices)})")
            # Unreferenced vertices are dropped so that they do not enlarge the bounding box.
            is_referenced = np.zeros(len(vertices), bool)
            is_referenced[faces] = True
            object.__setattr__(self, "vertices", vertices := vertices[is_referenced])
            object.__setattr__(self, "faces", (is_referenced.cumsum(dtype=np.int32) - 1)[faces])
        singular_values = np.linalg.svd(vertices - vertices.mean(0), compute_uv=False)
        if (
            len(vertices) < 4
            or singular_values[-1] <= _MIN_SINGULAR_VALUE_RATIO * singular_values[0]
        ):
            raise UserError("the shape is flat, so it has no interior")

    @property
    def primary_array(self) -> np.ndarray:
        return self.vertices - self.centre

    def get_arrays(self) -> list[np.ndarray]:
        return [array for array in (self.vertices, self.faces, self.normals) if array is not None]

    @property
    def raw_bytes(self) -> int:
        return 4 * sum(array.size for array in self.get_arrays())

    @property
    def centre(self) -> np.ndarray:
        return (self.vertices.min(0) + self.vertices.max(0)) / 2

    @property
    def side(self) -> float:
        """The side length of the cube around ``centre`` that is normalised to [-0.5, 0.5]."""
        return float(np.ptp(self.vertices, axis=0).max()) / _CUBE_FILL_FRACTION

    def get_normalized_vertices(self) -> np.ndarray:
        """Return float32 ``(V, 3)`` vertices in normalised coordinates, within [-0.45, 0.45]."""
        return ((self.vertices - self.centre) / self.side).astype(np.float32)
