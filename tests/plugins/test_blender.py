import json

import numpy as np
import pytest
import torch
from PIL import Image

from hosc_plugins.datasets.blender import Blender
from hosc_plugins.datasets.blender.spheres import generate_sphere_scene


def edit_transforms(scene_directory, modify):
    path = scene_directory / "transforms_train.json"
    modify(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))


def convert_to_windows_capture(scene_directory, **properties):
    document = json.loads((scene_directory / "transforms_train.json").read_text())
    for frame in document["frames"]:
        frame["file_path"] = frame["file_path"].replace("/", "\\") + ".png"
    for path in scene_directory.glob("*.json"):
        path.unlink()
    text = json.dumps(document | properties, indent=1).replace("\n", "\r\n")
    (scene_directory / "transforms.json").write_bytes(text.encode("utf-8-sig"))


def test_synthetic_scene_round_trips(scene_path):
    generated, scene = generate_sphere_scene(32), Blender().load(scene_path)
    for expected, views in [(generated.train, scene.train), (generated.test, scene.test)]:
        torch.testing.assert_close(views.pixels, expected.pixels, atol=0.01, rtol=0)
        torch.testing.assert_close(views.cameras.poses, expected.cameras.poses)
        torch.testing.assert_close(views.cameras.intrinsics, expected.cameras.intrinsics)


def test_blender_applies_view_strides_and_downscale(scene_path):
    full, downscaled = (
        Blender().load(scene_path),
        Blender(every=5, test_every=4, downscale=2).load(scene_path),
    )
    assert downscaled.train.names == tuple(f"train/r_{index}" for index in range(0, 25, 5))
    assert downscaled.test.names == ("test/r_0", "test/r_4")
    assert downscaled.train.cameras.intrinsics[0].tolist() == pytest.approx([24, 24, 8, 8])
    block_means = full.train.pixels[::5].reshape(5, 16, 2, 16, 2, 4).mean((2, 4))
    torch.testing.assert_close(downscaled.train.pixels, block_means)


def test_blender_reads_windows_capture_and_skips_missing_image(scene_path, caplog):
    convert_to_windows_capture(
        scene_path, fl_x=48, fl_y=50, cx=15, cy=17, w=32, h=32, k1=0.1, p2=0.01
    )
    (scene_path / "train/r_3.png").unlink()
    scene = Blender().load(scene_path)
    assert scene.test.names == ("train/r_0.png", "train/r_9.png", "train/r_17.png")
    assert len(scene.train.names) == 21
    assert not set(scene.train.names) & set(scene.test.names)
    assert scene.train.cameras.intrinsics[0].tolist() == [48, 50, 15, 17]
    assert scene.train.cameras.distortion[0].tolist() == pytest.approx([0.1, 0, 0, 0.01, 0])
    assert "r_3.png" in caplog.text


def test_blender_reads_nerfstudio_per_frame_intrinsics_and_splits(scene_path):
    edit_transforms(scene_path, lambda document: document["frames"][1].update(fl_x=70))
    convert_to_windows_capture(scene_path, test_filenames=["train/r_1.png"])
    scene = Blender().load(scene_path / "transforms.json")
    assert (len(scene.train.names), scene.test.names) == (24, ("train/r_1.png",))
    assert scene.test.cameras.intrinsics[0, 0] == 70


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"transform_matrix": [[1, 0, 0]] * 3}, "4 rows of 4"),
        ({"transform_matrix": [[1, 0, 0, 0], [1]]}, "4 rows of 4"),
        (
            {"transform_matrix": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [1, 2, 3, 1]]},
            "transposed",
        ),
        ({"file_path": None}, "no file_path"),
        ({"camera_angle_x": 40}, "radians"),
        ({"fl_x": "wide"}, "fl_x must be a number"),
        ({"camera_model": "OPENCV_FISHEYE"}, "fisheye"),
        ({"w": 64, "h": 64}, "32 x 32 pixels, but w and h specify 64 x 64"),
    ],
)
def test_invalid_frame_error_names_frame_and_cause(
    run_expecting_user_error, scene_path, properties, cause
):
    edit_transforms(scene_path, lambda document: document["frames"][2].update(properties))
    line = run_expecting_user_error("fit", scene_path)
    assert "transforms_train.json, frame 2" in line
    assert cause in line


def test_invalid_directory_or_image_error_names_cause(run_expecting_user_error, scene_path):
    Image.new("RGBA", (20, 32)).save(scene_path / "train/r_4.png")
    assert "frame 4 (train/r_4) is 20 x 32" in run_expecting_user_error("fit", scene_path)
    (scene_path / "train/r_4.png").write_text("not an image")
    assert "frame 4 (train/r_4)" in run_expecting_user_error("fit", scene_path)
    for path in scene_path.glob("train/*"):
        Image.new("RGBA", (32, 32)).save(path)
    assert "agree on no part of space" in run_expecting_user_error("fit", scene_path)
    for path in scene_path.glob("train/*"):
        path.unlink()
    assert "lists train/r_0, which is missing" in run_expecting_user_error("fit", scene_path)
    (scene_path / "transforms_train.json").write_text('{"frames": [')
    assert "transforms_train.json is not valid JSON" in run_expecting_user_error("fit", scene_path)
    assert "needs a transforms.json" in run_expecting_user_error(
        "fit", scene_path / "test", "--config=nerf.yaml"
    )


def test_real_scenes_have_expected_views(data_directory):
    lego = Blender("lego", test_every=25).load(None)
    assert lego.train.names == tuple(f"train/r_{index}" for index in range(0, 100, 4))
    image = Image.open(data_directory / "blender/lego/test/r_0.png")
    composited = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    np.testing.assert_allclose(255 * lego.test.pixels[0, ..., :3], composited.reduce(4), atol=1.01)
    fox = Blender(every=10).load(data_directory / "captures/fox")
    assert (len(fox.test.names), fox.is_masked, fox.train.cameras.size) == (7, False, (274, 154))
