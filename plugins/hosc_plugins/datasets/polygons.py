"""Polygon faces: parsing them from text, and splitting them into triangles."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hosc_lightning import UserError

_OBJ_POLYGON = re.compile(r"^[ \t]*f(?:[ \t]+[-\d/]+){4}", re.MULTILINE)


class TruncatedMeshError(UserError):
    """The body of a mesh file is shorter than its header declares."""

    def __init__(self) -> None:
        super().__init__(
            "the file is truncated: it has fewer vertices or faces than its header declares"
        )


@dataclass(frozen=True)
class Polygons:
    """Faces with any number of corners.

    Attributes:
        vertex_indices: ``(C,)`` the vertex of each corner, concatenated over the faces.
        corner_counts: ``(F,)`` the number of corners of each face. They sum to ``C``.
    """

    vertex_indices: np.ndarray
    corner_counts: np.ndarray

    @classmethod
    def from_tokens(cls, rows: Iterable[Sequence[str]], face_count: int) -> Self:
        """Parse ``face_count`` rows of ``n i1 ... in``. Any later tokens are ignored."""
        vertex_indices, corner_counts = array("q"), array("q")
        for _, tokens in zip(range(face_count), rows, strict=False):
            corner_counts.append(corner_count := int(tokens[0]))
            vertex_indices.extend(map(int, tokens[1 : 1 + corner_count]))
        if len(corner_counts) < face_count or len(vertex_indices) != sum(corner_counts):
            raise TruncatedMeshError
        return cls(np.asarray(vertex_indices), np.asarray(corner_counts))

    def triangulate(self, vertices: np.ndarray) -> np.ndarray:
        """Return ``(T, 3)`` indices of ``vertices``. Each triangle keeps its face's winding."""
        if (self.corner_counts == 3).all():
            return self.vertex_indices.reshape(-1, 3)
        return self.vertex_indices[self.triangulate_corners(vertices)]

    def triangulate_corners(self, vertices: np.ndarray) -> np.ndarray:
        """Return ``(T, 3)`` indices of corners. Faces with fewer than 3 corners are dropped."""
        starts = self.corner_counts.cumsum() - self.corner_counts
        triangles = [np.empty((0, 3), np.int64)]
        for count in np.unique(self.corner_counts[self.corner_counts >= 3]).tolist():
            corners = starts[self.corner_counts == count, None] + np.arange(count)
            # ``Surface`` reports an index that is out of range.
            points = vertices.take(self.vertex_indices[corners], axis=0, mode="clip")
            points = points - points[:, :1]
            fan_normals = np.cross(points[:, 1:-1], points[:, 2:])
            normals = fan_normals.sum(1)
            # A fan triangle that faces backwards lies outside its concave polygon.
            is_concave = (np.einsum("ftk,fk->ft", fan_normals, normals) < 0).any(1)
            fan = [(0, corner, corner + 1) for corner in range(1, count - 1)]
            triangles.append(corners[~is_concave][:, fan].reshape(-1, 3))
            for face in np.flatnonzero(is_concave):
                triangles.append(corners[face, _clip_ears(points[face], normals[face])])
        return np.concatenate(triangles)


def _clip_ears(points: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Triangulate a polygon ``(N, 3)``; return ``(T, 3)`` corner indices, facing ``normal``."""
    import mapbox_earcut

    projected = np.ascontiguousarray(np.delete(points, np.abs(normal).argmax(), axis=1))
    ring_ends = np.array([len(points)], np.uint32)
    triangles = mapbox_earcut.triangulate_float64(projected, ring_ends).reshape(-1, 3)
    a, b, c = points[triangles.T]
    return triangles if np.cross(b - a, c - a).sum(0) @ normal >= 0 else triangles[:, ::-1]


def triangulate_obj(text: str) -> str:
    """Triangulate the faces in OBJ ``text``. trimesh's triangle fans break concave polygons."""
    text = re.sub(r"\\\r?\n", " ", text)
    if not _OBJ_POLYGON.search(text):
        return text
    lines = text.splitlines()
    vertices: list[list[str]] = []
    corner_tokens: list[str] = []
    vertex_indices, corner_counts, line_indices = array("q"), array("q"), array("q")
    for line_index, line in enumerate(lines):
        match line.partition("#")[0].split():
            case ["v", x, y, z, *_]:
                vertices.append([x, y, z])
            case ["f", *tokens] if len(tokens) > 3:
                numbers = (int(token.partition("/")[0]) for token in tokens)
                vertex_indices.extend(n - 1 if n > 0 else n + len(vertices) for n in numbers)
                corner_tokens += tokens
                corner_counts.append(len(tokens))
                line_indices.append(line_index)
                lines[line_index] = ""
    polygons = Polygons(np.asarray(vertex_indices), np.asarray(corner_counts))
    triangles = polygons.triangulate_corners(np.array(vertices, np.float64))
    triangle_lines = np.repeat(line_indices, corner_counts)[triangles[:, 0]]
    for line_index, (a, b, c) in zip(triangle_lines.tolist(), triangles.tolist(), strict=True):
        lines[line_index] += f"\nf {corner_tokens[a]} {corner_tokens[b]} {corner_tokens[c]}"
    return "\n".join(lines)
