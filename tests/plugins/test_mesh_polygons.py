"""Polygon faces in PLY, OFF and OBJ input, and the precision of each output format."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh

from hosc_lightning import UserError
from hosc_lightning.io.meshes import write_mesh
from hosc_plugins.datasets.mesh import read_surface

# Counter-clockwise outlines, with their areas and perimeters.
OUTLINES = {
    "triangle": ([(0, 0), (4, 0), (0, 3)], 6, 12),
    "hexagon": ([(0, 0), (2, 0), (5, 4), (2, 8), (0, 8), (-3, 4)], 40, 24),
    "concave-quad": ([(-12, 0), (0, 5), (12, 0), (0, 9)], 48, 56),
    "concave-hexagon": ([(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)], 3, 8),
}
SPHERE = trimesh.creation.icosphere(2)
FAR_OFFSET = np.array([1e6, 5e6, 1e3])


def make_prism(outline):
    """Return the vertices and outward faces of a prism of height 1."""
    count = len(outline)
    vertices = [(x, y, z) for z in (0, 1) for x, y in outline]
    sides = [(i, (i + 1) % count, (i + 1) % count + count, i + count) for i in range(count)]
    return vertices, [tuple(range(count))[::-1], *sides, tuple(range(count, 2 * count))]


def format_rows(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def encode_ply(vertices, faces, encoding):
    """Each face has a scalar before its indices and a list after them. An element follows."""
    header = (
        f"ply\nformat {encoding} 1.0\ncomment test\nelement vertex {len(vertices)}\n"
        "property uchar quality\nproperty float x\nproperty double y\nproperty short z\n"
        f"element face {len(faces)}\nproperty ushort flags\n"
        "property list uchar int vertex_indices\nproperty list int float texcoord\n"
        "element edge 1\nproperty int vertex1\nproperty int vertex2\nend_header\n"
    )
    records = [("Bfdh", (7, *vertex)) for vertex in vertices]
    for face in faces:
        count = len(face)
        records.append((f"HB{count}ii{count}f", (9, count, *face, count, *[0.5] * count)))
    records.append(("ii", (0, 1)))
    if encoding == "ascii":
        return (header + format_rows(values for _, values in records)).encode()
    order = "<" if "little" in encoding else ">"
    return header.encode() + b"".join(struct.pack(order + code, *row) for code, row in records)


def encode_off(vertices, faces, keyword="OFF\n# comment\n"):
    rows = [(len(vertices), len(faces), 0), *vertices, *[(len(f), *f, 0.5, 0, 0) for f in faces]]
    return (keyword + format_rows(rows)).encode()


def encode_obj(vertices, faces, first_index=1):
    rows = [("v", *vertex) for vertex in vertices] + [("vn", 0, 0, 1)]
    rows += [("f", *(f"{index + first_index}//1" for index in face)) for face in faces]
    return format_rows(rows).encode()


ENCODERS = {
    "ascii.ply": lambda *mesh: encode_ply(*mesh, "ascii"),
    "little.ply": lambda *mesh: encode_ply(*mesh, "binary_little_endian"),
    "big.ply": lambda *mesh: encode_ply(*mesh, "binary_big_endian"),
    "a.off": encode_off,
    "modelnet.off": lambda *mesh: encode_off(*mesh, keyword="OFF"),
    "a.obj": encode_obj,
    "relative.obj": lambda vertices, faces: encode_obj(vertices, faces, -len(vertices)),
}


def read_mesh(name, content):
    Path(name).write_bytes(content)
    surface = read_surface(Path(name))
    return trimesh.Trimesh(surface.vertices, surface.faces)


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("polygon", OUTLINES)
def test_mixed_polygons_have_exact_area_and_volume(name, polygon):
    outline, area, perimeter = OUTLINES[polygon]
    mesh = read_mesh(name, ENCODERS[name](*make_prism(outline)))
    assert mesh.is_volume
    assert (mesh.volume, mesh.area) == pytest.approx((area, 2 * area + perimeter))


def test_binary_ply_is_parsed_when_first_face_has_mean_size():
    vertices, faces = make_prism([(0, 0), (2, 0), (2, 1), (1, 2), (0, 1)])
    # A quad, then sizes 5, 5, 4, 4, 4, 3 and 3: the body is as long as that of 8 quads.
    faces = [faces[1], faces[0], faces[-1], *faces[2:5], faces[5][:3], (*faces[5][2:], faces[5][0])]
    assert read_mesh("a.ply", ENCODERS["little.ply"](vertices, faces)).volume == pytest.approx(3)


@pytest.mark.parametrize("name", ["little.ply", "ascii.ply", "a.off"])
def test_truncated_polygon_file_is_rejected(name):
    content = ENCODERS[name](*make_prism(OUTLINES["hexagon"][0]))
    # A text file truncated within or after its last vertex index is a valid file.
    for length in range(20, len(content) - len("11 0.5 0 0\n") + 1):
        with pytest.raises(UserError, match=r"truncated|damaged"):
            read_mesh(name, content[:length])


def test_binary_ply_with_more_faces_than_declared_is_rejected():
    content = SPHERE.export(file_type="ply").replace(b"element face 320", b"element face 300")
    with pytest.raises(UserError, match="260 bytes follow the last element"):
        read_mesh("a.ply", content)


def test_binary_ply_point_cloud_has_normals():
    names = "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
    header = f"ply\nformat binary_big_endian 1.0\nelement vertex 162\n{names}end_header\n"
    body = np.hstack([SPHERE.vertices, -2 * SPHERE.vertices]).astype(">f4").tobytes()
    (path := Path("a.ply")).write_bytes(header.encode() + body)
    np.testing.assert_allclose(read_surface(path).normals, -2 * SPHERE.vertices, atol=1e-6)


@pytest.mark.parametrize("suffix", ["ply", "obj", "off", "glb"])
@pytest.mark.parametrize(("scale", "offset"), [(1, FAR_OFFSET), (1e-9, 0)], ids=["far", "tiny"])
def test_write_mesh_preserves_vertex_precision(suffix, scale, offset):
    expected = scale * SPHERE.vertices + offset
    write_mesh(expected, SPHERE.faces, path := Path(f"a.{suffix}"))
    surface = read_surface(path)
    error = surface.vertices[surface.faces] - expected[SPHERE.faces]
    assert np.abs(error).max() < 1e-6 * scale


@pytest.mark.parametrize(("offset", "matrix_count"), [(10, 0), (FAR_OFFSET, 1)])
def test_glb_has_a_node_transform_only_far_from_the_origin(offset, matrix_count):
    write_mesh(SPHERE.vertices + offset, SPHERE.faces, path := Path("a.glb"))
    content = path.read_bytes()
    document = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    assert sum("matrix" in node for node in document["nodes"]) == matrix_count


def test_stl_is_rejected_only_far_from_the_origin():
    with pytest.raises(UserError, match=r"STL stores float32.*write a \.ply"):
        write_mesh(SPHERE.vertices + FAR_OFFSET, SPHERE.faces, path := Path("a.stl"))
    assert not list(Path().iterdir())
    write_mesh(SPHERE.vertices + 1000, SPHERE.faces, path)
    np.testing.assert_allclose(trimesh.load(path).triangles, SPHERE.triangles + 1000, 0, 1e-4)
