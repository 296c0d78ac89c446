"""Launch arguments, camera files and profiles."""

import pytest

from ground3d_ros import Ground3dError
from ground3d_ros.nodes.presets import preset_names, resolve
from ground3d_ros.settings import Settings


def test_every_profile_holds_valid_settings():
    assert preset_names("profiles") == ["cpu", "desktop", "jetson"]
    for name in preset_names("profiles"):
        assert Settings.of(resolve({"profile": name})[0]) != Settings()


def test_every_camera_preset_names_what_perception_needs():
    assert preset_names("cameras") == ["gazebo", "oak", "orbbec", "realsense", "zed"]
    for name in preset_names("cameras"):
        assert {"color", "color_info", "depth"} <= resolve({"camera": name})[1].keys()


def test_arguments_override_presets_and_calibrations_lie_beside_their_images(tmp_path):
    given = {"camera": "gazebo", "profile": "cpu", "max_keyframes": "7", "color": "/eye/image/compressed"}
    values, topics = resolve(given)
    assert (values["use_sim_time"], values["device"], values["max_keyframes"]) == (True, "cpu", 7)
    assert (topics["color_info"], topics["depth"]) == ("/eye/camera_info", "/rgbd_camera/depth_image")
    (path := tmp_path / "eye.yaml").write_text("topics:\n  color: /eye/rgb/image\n  depth: /eye/depth/image\nsettings:")
    assert resolve({"camera": str(path)})[1]["depth_info"] == "/eye/depth/camera_info"


@pytest.mark.parametrize(
    "content",
    [
        b"depth_unit_m: 1e-4\nfixed_camera: yes\nmax_keyframes: 010\noptical_frame: 0",
        b'\xef\xbb\xbfdepth_unit_m: "0.0001"\r\nfixed_camera: TRUE\r\nmax_keyframes: 10\r\noptical_frame: "0"\r\n',
        "{depth_unit_m: .0001, fixed_camera: 'true', max_keyframes: +10, optical_frame: 0}".encode("utf-16"),
    ],
)
def test_a_profile_reads_the_same_however_it_is_saved(tmp_path, content):
    (path := tmp_path / "robot.yaml").write_bytes(content)
    values, _ = resolve({"profile": str(path)})
    assert values == {"depth_unit_m": 0.0001, "fixed_camera": True, "max_keyframes": 10, "optical_frame": "0"}


@pytest.mark.parametrize(
    ("argument", "text", "cause"),
    [
        ("profile", "voxel_size: 0.02", "'voxel_size'. Did you mean 'voxel_size_m'"),
        ("profile", "voxel_size_m: 0,02", "voxel_size_m takes a number such as 0.5, not '0,02'"),
        ("profile", "voxel_size_m: 0.02\nvoxel_size_m: 0.01", "voxel_size_m 2 times"),
        ("profile", "voxel_size_m:0.02", "Line 1 .* `name: value`"),
        ("profile", "base_frame:", "base_frame .* one plain value"),
        ("camera", "topic:\n  color: /eye", "'topic'. Did you mean 'topics'"),
        ("camera", "topics:\n  colour: /eye", "'colour'. Did you mean 'color'"),
        ("camera", "topics:\n\tcolor: /eye", "(?s)plain spaces.*line 2"),
        ("camera", "", "is empty"),
    ],
)
def test_a_fault_in_a_file_is_named(tmp_path, argument, text, cause):
    (path := tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(Ground3dError, match=cause):
        resolve({argument: str(path)})
