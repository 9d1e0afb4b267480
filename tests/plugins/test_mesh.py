from pathlib import Path

import numpy as np
import pytest
import trimesh

from hosc_lightning import UserError
from hosc_plugins.datasets.mesh import generate_knot, read_surface
from hosc_plugins.datasets.stanford import Stanford

BOX = trimesh.creation.box((1, 2, 3)).apply_translation((10, 0, 0))
CUBE_VERTEX_LINES = "".join(f"{x} {y} {z}\n" for x in (0, 1) for y in (0, 1) for z in (0, 1))
CUBE_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
CUBE_OBJ = "".join(f"v {line}\n" for line in CUBE_VERTEX_LINES.splitlines()) + "".join(
    "f {} {} {} {}\n".format(*np.add(face, 1)) for face in CUBE_FACES
)
CUBE_FACE_LINES = "".join("4 {} {} {} {}\n".format(*face) for face in CUBE_FACES)


def make_ascii_ply(body, vertex_count=8, face_count=6, names=("x", "y", "z")):
    properties = "".join(f"property float {name}\n" for name in names)
    return (
        f"ply\nformat ascii 1.0\nelement vertex {vertex_count}\n{properties}"
        f"element face {face_count}\nproperty list uchar int vertex_indices\nend_header\n{body}"
    )


def read_volume(path):
    surface = read_surface(Path(path))
    return trimesh.Trimesh(surface.vertices, surface.faces).volume


@pytest.mark.parametrize("file_type", ["ply", "obj", "stl", "off", "glb"])
def test_read_surface_reads_each_mesh_format(file_type):
    BOX.export(exported_name := f"box.{file_type}")
    Path(exported_name).rename(name := f"a b é.{file_type.upper()}")
    assert read_volume(name) == pytest.approx(6)
    assert read_surface(Path(name)).centre.tolist() == [10, 0, 0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", CUBE_OBJ),
        ("windows.obj", "\ufeff" + CUBE_OBJ.replace("\n", "\r\n")),
        ("unreferenced-vertex.obj", CUBE_OBJ + "v 99 99 99\n"),
        ("a.off", f"OFF\n8 6 0\n{CUBE_VERTEX_LINES}{CUBE_FACE_LINES}"),
        ("a.ply", make_ascii_ply(CUBE_VERTEX_LINES + CUBE_FACE_LINES)),
        ("windows.ply", make_ascii_ply(CUBE_VERTEX_LINES + CUBE_FACE_LINES).replace("\n", "\r\n")),
        (
            "mixed.ply",
            make_ascii_ply(
                CUBE_VERTEX_LINES + "3 0 1 3\n3 0 3 2\n" + CUBE_FACE_LINES[10:], face_count=7
            ),
        ),
    ],
)
def test_read_surface_triangulates_quads(name, text):
    Path(name).write_bytes(text.encode())
    assert read_volume(name) == pytest.approx(1)
    assert read_surface(Path(name)).side == pytest.approx(1 / 0.9)


def test_read_surface_applies_glb_node_transforms():
    scene = trimesh.Scene([BOX])
    scene.add_geometry(BOX, transform=np.diag([-2, 2, 2, 1]))
    scene.export("a.glb")
    assert read_volume("a.glb") == pytest.approx(6 + 48)


@pytest.mark.parametrize("file_type", ["xyz", "ply"])
def test_read_surface_reads_point_cloud_normals(file_type):
    sphere = trimesh.creation.icosphere(1)
    rows = "".join(" ".join(map(str, [*point, *(3 * point)])) + "\n" for point in sphere.vertices)
    text = (
        make_ascii_ply(rows, 42, 0, ("x", "y", "z", "nx", "ny", "nz"))
        if file_type == "ply"
        else rows
    )
    (path := Path(f"a.{file_type}")).write_text(text)
    np.testing.assert_allclose(read_surface(path).normals, 3 * sphere.vertices, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xyz", CUBE_VERTEX_LINES, "no faces and no normals"),
        ("a.ply", make_ascii_ply(CUBE_VERTEX_LINES, face_count=0), "no faces and no normals"),
        ("a.obj", CUBE_OBJ.replace("v 1 1 1", "v nan 1 1"), "NaN"),
        ("a.obj", "v 0 0 0\nv 1 0 1\nv 0 1 0\nv 1 1 1\nf 1 2 4 3\n", "flat"),
        ("a.obj", "# nothing\n", "no faces"),
        ("a.obj", CUBE_OBJ + "f 1 2 99\n", "damaged"),
        ("a.ply", make_ascii_ply(CUBE_VERTEX_LINES + CUBE_FACE_LINES[:30]), "truncated"),
        (
            "a.ply",
            make_ascii_ply(CUBE_VERTEX_LINES + CUBE_FACE_LINES.replace("7", "70")),
            "vertex index outside [0, 8)",
        ),
        ("a.ply", "not a mesh", "damaged"),
        ("a.stl", "not a mesh", "no faces"),
        ("a.glb", "not a mesh", "damaged"),
    ],
)
def test_invalid_shape_error_names_file_and_cause(run_expecting_user_error, name, text, cause):
    Path(name).write_text(text)
    line = run_expecting_user_error("fit", name)
    assert name in line
    assert cause in line


def test_generated_knot_is_watertight_with_outward_winding():
    mesh = trimesh.Trimesh(generate_knot().vertices, generate_knot().faces)
    assert mesh.is_watertight
    assert mesh.volume > 0


def test_stanford_loads_file_or_names_missing_file(data_directory):
    assert len(Stanford("bunny").load(None).faces) == 69451
    with pytest.raises(UserError, match=r"xyzrgb_statuette\.ply is missing"):
        Stanford("thai").load(Path())
