import io
import itertools
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hosc_lightning import Dataset, Surface, UserError
from hosc_plugins.datasets.ply import read_ply
from hosc_plugins.datasets.polygons import Polygons, TruncatedMeshError, triangulate_obj

_MAX_FILE_BYTES = 2**31
_MESH_FILE_TYPES = ("glb", "gltf", "obj", "off", "stl")


class MeshFile(Dataset):
    """A mesh, or a point cloud with normals. Defaults to a generated trefoil knot."""

    task = "sdf"

    def load(self, path: Path | None) -> Surface:
        return generate_knot() if path is None else read_surface(path)


def read_surface(path: Path) -> Surface:
    """Read a mesh or a point cloud in the format of ``path.suffix``, in the file's units."""
    file_type = path.suffix[1:].lower()
    if file_type not in (*_MESH_FILE_TYPES, "ply", "xyz"):
        suffixes = ", .".join(_MESH_FILE_TYPES)
        raise UserError(f"{path} is not a shape: use a .ply, .xyz or .{suffixes} file")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise UserError(f"{path} exceeds the maximum of {_MAX_FILE_BYTES:,} bytes: decimate it")
    try:
        with warnings.catch_warnings(action="ignore"):
            readers = {"off": _read_off, "ply": read_ply, "xyz": _read_xyz}
            arrays = readers.get(file_type, _read_scene)(path)
    except UserError, OSError:
        raise
    except Exception as error:  # The readers raise no specific exception type.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UserError(f"{path} is damaged, or is not {file_type.upper()} ({cause})") from error
    return Surface(*arrays)


def _read_xyz(path: Path) -> tuple[Any, ...]:
    rows = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
    if rows.shape[1] not in (3, 6):
        raise UserError(f"{path} has {rows.shape[1]} columns, expected 6: x y z nx ny nz")
    normals = rows[:, 3:] if rows.shape[1] == 6 else None
    if normals is not None and normals.min() >= 0:
        raise UserError(f"columns 4 to 6 of {path} are not normals: they have no negative value")
    return rows[:, :3], None, normals


def _read_off(path: Path) -> tuple[Any, ...]:
    """Parse an OFF file. trimesh cannot read OFF faces with more than four corners."""
    text = re.sub(r"#.*", "", path.read_text("utf-8-sig", errors="replace"))
    # The counts may follow the keyword on its line, as in ModelNet's "OFF490 518 0".
    if not (keyword := re.match(r"\s*(ST)?C?N?OFF", text)):
        raise ValueError("it does not start with OFF")
    lines = filter(str.strip, text[keyword.end() :].splitlines())
    vertex_count, face_count = map(int, next(lines, "").split()[:2])
    vertices = np.loadtxt(itertools.islice(lines, vertex_count), usecols=(0, 1, 2), ndmin=2)
    if len(vertices) < vertex_count:
        raise TruncatedMeshError
    polygons = Polygons.from_tokens(map(str.split, lines), face_count)
    if face_count == 0:
        raise UserError(f"{path} has no faces: use .xyz or .ply for points with normals")
    return vertices, polygons.triangulate(vertices)


def _read_scene(path: Path) -> tuple[Any, ...]:
    """Return the vertices and faces of all the file's meshes, with node transforms applied."""
    import trimesh

    file_type, content = path.suffix[1:].lower(), path.read_bytes()
    if file_type == "obj":
        content = triangulate_obj(content.decode("utf-8-sig", errors="replace")).encode()
    resolver = trimesh.resolvers.FilePathResolver(str(path))
    scene = trimesh.load_scene(
        io.BytesIO(content), file_type, resolver, process=False, skip_materials=True
    )
    vertices, faces, vertex_count = [], [], 0
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        if isinstance(geometry := scene.geometry[name], trimesh.Trimesh):
            vertices.append(geometry.vertices @ matrix[:3, :3].T + matrix[:3, 3])
            is_mirrored = np.linalg.det(matrix[:3, :3]) < 0
            faces.append(
                vertex_count + (geometry.faces[:, ::-1] if is_mirrored else geometry.faces)
            )
            vertex_count += len(geometry.vertices)
    if not faces:
        raise UserError(f"{path} has no faces: use .xyz or .ply for points with normals")
    return np.concatenate(vertices), np.concatenate(faces)


def generate_knot(ring_count: int = 600, vertices_per_ring: int = 60) -> Surface:
    """Return a trefoil tube with helical ridges, as a closed mesh."""
    u, v = np.meshgrid(
        *(np.arange(n) * 2 * np.pi / n for n in (ring_count, vertices_per_ring)), indexing="ij"
    )
    radial = np.stack([np.cos(2 * u), np.sin(2 * u), 0 * u], axis=-1)
    normal = np.cos(3 * u)[..., None] * radial + np.sin(3 * u)[..., None] * [0, 0, 1]
    centreline = 2 * radial + normal
    binormal = np.cross(np.roll(centreline, -1, 0) - np.roll(centreline, 1, 0), normal)
    binormal /= np.linalg.norm(binormal, axis=-1, keepdims=True)
    radius = 0.5 + 0.06 * np.cos(3 * v + 24 * u)
    offset_directions = np.cos(v)[..., None] * normal + np.sin(v)[..., None] * binormal
    a = np.arange(ring_count * vertices_per_ring).reshape(ring_count, vertices_per_ring)
    b, c, d = (np.roll(a, shift, (0, 1)) for shift in ((0, -1), (-1, -1), (-1, 0)))
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return Surface((centreline + radius[..., None] * offset_directions).reshape(-1, 3), faces)
