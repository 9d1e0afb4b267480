"""Mesh writers."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import atomic_write

MESH_SUFFIXES = (".ply", ".obj", ".stl", ".off", ".glb")
# Vertex error divided by the mesh's extent: a fifth of a cell at the maximum meshing resolution.
_MAX_RELATIVE_ERROR = 1e-4
_PLY_HEADER = """ply
format binary_little_endian 1.0
element vertex {}
property double x
property double y
property double z
element face {}
property list uchar int vertex_indices
end_header
"""


def write_mesh(vertices: np.ndarray, faces: np.ndarray, path: Path) -> None:
    """Write ``vertices`` ``(V, 3)`` and ``faces`` ``(F, 3)`` in the format of ``path.suffix``."""
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        if path.suffix.lower() == ".ply":
            # trimesh writes float32, which is too coarse for a scan in georeferenced coordinates.
            records = np.empty(len(faces), [("corners", "u1"), ("indices", "<i4", 3)])
            records["corners"], records["indices"] = 3, faces
            file.write(_PLY_HEADER.format(len(vertices), len(faces)).encode())
            file.writelines([vertices.astype("<f8").tobytes(), records.tobytes()])
        else:
            _export_with_trimesh(vertices, faces, path.suffix[1:].lower(), file)


def _export_with_trimesh(
    vertices: np.ndarray, faces: np.ndarray, file_type: str, file: BinaryIO
) -> None:
    import trimesh

    mesh = trimesh.Trimesh(vertices, faces, process=False)
    extent = mesh.extents.max()
    relative_error = np.abs(vertices.astype(np.float32) - vertices).max() / extent
    if file_type in ("obj", "off"):
        # ``digits`` counts decimal places, so a small shape needs more.
        mesh.export(file, file_type, digits=max(10, 8 - math.floor(math.log10(extent))))
    elif relative_error <= _MAX_RELATIVE_ERROR:
        mesh.export(file, file_type)
    elif file_type == "glb":
        # glTF stores vertices as float32, but a node's transform as JSON numbers.
        centre, scene = mesh.bounds.mean(0), trimesh.Scene()
        scene.add_geometry(
            trimesh.Trimesh(vertices - centre, faces, process=False),
            transform=trimesh.transformations.translation_matrix(centre),
        )
        scene.export(file, file_type)
    else:
        raise UserError(
            f"STL stores float32, which would move vertices {np.abs(vertices).max():.3g} from the "
            f"origin by {relative_error:.2%} of the shape's size: write a .ply, .obj, .off or .glb"
        )
