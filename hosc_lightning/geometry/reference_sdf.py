"""The ground-truth signed distance to a mesh or a point cloud, and surface sampling."""

from typing import Any, Protocol

import numpy as np
from scipy.spatial import KDTree

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.surface import Surface
from hosc_lightning.geometry.inside import is_inside

_NEIGHBOUR_COUNT = 6
_FACE_OFFSET = 2e-5  # Well above float32's rounding error in the normalised cube.
_MIN_INTERIOR_FACE_DISTANCE = 0.01


class ReferenceSdf(Protocol):
    """A shape in the normalised cube [-0.5, 0.5]^3. Its points and distances are float32."""

    def compute_distances(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distances (N,) of ``points`` (N, 3), negative inside."""

    def sample_surface(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return points (count, 3) distributed uniformly over the surface."""


def build_reference_sdf(surface: Surface) -> ReferenceSdf:
    """Return the SDF of ``surface`` in the normalised cube."""
    if surface.faces is not None:
        return MeshSdf(surface.get_normalized_vertices(), surface.faces)
    assert surface.normals is not None
    return PointCloudSdf(surface.get_normalized_vertices(), surface.normals)


def sample_triangles(
    vertices: np.ndarray,
    faces: np.ndarray,
    cumulative_area: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Sample a mesh uniformly by area.

    Args:
        vertices: (V, 3).
        faces: (F, 3), indices into ``vertices``.
        cumulative_area: (F,), the cumulative sum of the face areas.
        count: The number of points.
        rng: The source of randomness.

    Returns:
        The points (count, 3), and the face index (count,) of each.
    """
    face_indices = np.searchsorted(cumulative_area, (1 - rng.random(count)) * cumulative_area[-1])
    barycentric = rng.dirichlet(np.ones(3), count).astype(vertices.dtype)
    return np.einsum("ij,ijk->ik", barycentric, vertices[faces[face_indices]]), face_indices


def compute_face_normals(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return unit normals (F, 3) and areas (F,). A degenerate face has a zero normal."""
    first, second, third = (vertices[faces[:, corner]] for corner in range(3))
    cross_products = np.cross(second - first, third - first)
    lengths = np.linalg.norm(cross_products, axis=1)
    normals = cross_products / np.maximum(lengths, 1e-30)[:, None]
    return normals, lengths.astype(np.float64) / 2


class MeshSdf:
    """The SDF of a mesh's volume. Interior faces, where parts overlap, are not surface."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.vertices, self.faces = vertices, _deduplicate_faces(vertices, faces).astype(np.uint32)
        self.normals, areas = compute_face_normals(vertices, self.faces)
        self.cumulative_area = areas.cumsum()
        self._scene: Any = None
        samples = self._sample_faces(4096, np.random.default_rng(0))
        if (self._count_inside_sides(*samples, majority_threshold=0.75) > 0).mean() < 0.05:
            raise UserError(
                "the mesh is an open surface that encloses no volume, so its SDF has no sign"
            )
        self.has_interior_faces = (self._count_inside_sides(*samples) == 2).mean() > 0.002

    @property
    def scene(self) -> Any:
        if self._scene is None:
            self._scene = _import_open3d().t.geometry.RaycastingScene()
            self._scene.add_triangles(self.vertices, self.faces)
        return self._scene

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scene": None}

    def compute_distances(self, points: np.ndarray) -> np.ndarray:
        nearest = self.scene.compute_closest_points(points)["points"].numpy()
        distances = np.linalg.norm(points - nearest, axis=1)
        inside = is_inside(self.scene, self.normals, points)
        if self.has_interior_faces:
            # A distance of zero at an interior face would put that face in the extracted mesh.
            near_indices = np.flatnonzero(inside & (distances < _MIN_INTERIOR_FACE_DISTANCE))
            offsets = nearest[near_indices] - points[near_indices]
            directions = offsets / np.maximum(distances[near_indices, None], 1e-12)
            opposite_points = nearest[near_indices] + _FACE_OFFSET * directions
            is_interior = is_inside(self.scene, self.normals, opposite_points)
            distances[near_indices[is_interior]] = _MIN_INTERIOR_FACE_DISTANCE
        return np.where(inside, -distances, distances)

    def sample_surface(self, count: int, rng: np.random.Generator) -> np.ndarray:
        samples = np.empty((0, 3), np.float32)
        while len(samples) < count:
            points, face_indices = self._sample_faces(count - len(samples), rng)
            if self.has_interior_faces:
                points = points[self._count_inside_sides(points, face_indices) < 2]
            samples = np.concatenate([samples, points])
        return samples

    def _sample_faces(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return sample_triangles(self.vertices, self.faces, self.cumulative_area, count, rng)

    def _count_inside_sides(
        self, points: np.ndarray, face_indices: np.ndarray, majority_threshold: float = 0.5
    ) -> np.ndarray:
        """Return how many sides (0 to 2) of the face at each of ``points`` are inside the mesh."""
        offsets = _FACE_OFFSET * self.normals[face_indices]
        inside = is_inside(
            self.scene,
            self.normals,
            np.concatenate([points + offsets, points - offsets]),
            majority_threshold,
        )
        return inside.reshape(2, -1).sum(0)


class PointCloudSdf:
    """The SDF of an oriented point cloud: the offset along the nearest points' normals."""

    def __init__(self, points: np.ndarray, normals: np.ndarray) -> None:
        _, indices = np.unique(points, axis=0, return_index=True)
        indices = indices[normals[indices].any(axis=1)]
        if len(indices) <= _NEIGHBOUR_COUNT:
            raise UserError(
                f"a point cloud needs at least {_NEIGHBOUR_COUNT + 1} distinct points with nonzero "
                f"normals, got {len(indices)}"
            )
        self.points, self.tree = points[indices], KDTree(points[indices])
        lengths = np.linalg.norm(normals[indices], axis=1)
        self.normals = (normals[indices] / lengths[:, None]).astype("f")
        radii = self.tree.query(self.points, [_NEIGHBOUR_COUNT + 1], workers=-1)[0][:, 0]
        self.neighbour_radii = radii
        self.cumulative_area = (radii.clip(max=np.quantile(radii, 0.99)) ** 2).cumsum()
        # By the divergence theorem this sum has the volume's sign: negative for inward normals.
        areas = np.diff(self.cumulative_area, prepend=0)
        if np.einsum("i,ij,ij", areas, self.points - self.points.mean(0), self.normals) < 0:
            self.normals = -self.normals

    def compute_distances(self, points: np.ndarray) -> np.ndarray:
        distances, nearest = self.tree.query(points, _NEIGHBOUR_COUNT, eps=0.2, workers=-1)
        offsets = np.einsum(
            "ijk,ijk->ij", points[:, None] - self.points[nearest], self.normals[nearest]
        )
        mean_offsets = np.average(offsets, axis=1, weights=1 / (distances**2 + 1e-14))
        # Far from the cloud, a tangent plane gives the sign but underestimates the distance.
        lower_bounds = distances[:, 0] - self.neighbour_radii[nearest[:, 0]]
        magnitudes = np.maximum(np.abs(mean_offsets), lower_bounds)
        return np.copysign(magnitudes, mean_offsets).astype(np.float32)

    def sample_surface(self, count: int, rng: np.random.Generator) -> np.ndarray:
        indices = np.searchsorted(
            self.cumulative_area, rng.random(count) * self.cumulative_area[-1]
        )
        normals, radii = self.normals[indices], self.neighbour_radii[indices, None]
        tangent_offsets = np.cross(normals, rng.normal(size=(count, 3))) * radii / 4
        points = (self.points[indices] + tangent_offsets).astype(np.float32)
        return points - self.compute_distances(points)[:, None] * normals


def _deduplicate_faces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Drop repeated faces of either winding: a two-sided mesh's crossings would cancel."""
    hashes = np.zeros(len(vertices), np.uint64)
    for column in (vertices + 0.0).view(np.uint32).T:
        hashes = (hashes ^ column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return faces[np.sort(np.unique(hashes[faces].sum(1), return_index=True)[1])]


def _import_open3d() -> Any:
    try:
        import open3d
    except ModuleNotFoundError as error:
        raise UserError("fitting a mesh needs open3d: pip install 'hosc-lightning[sdf]'") from error
    except (ImportError, OSError) as error:
        raise UserError(
            f"open3d fails to load ({error}); on Debian and Ubuntu: "
            "apt-get install libusb-1.0-0 libegl1 libgl1"
        ) from error
    return open3d
