import contextlib
import struct

import lzf
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rosbags import rosbag1, rosbag2

from ground3d_ros.mapping.build import build_map
from ground3d_ros.sensors import compiling
from ground3d_ros.sensors.calibration_files import read_intrinsics, read_pose
from ground3d_ros.sensors.cloud_files import read_cloud_file
from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.sensors.transforms import pose_parts
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError


@pytest.fixture(scope="module")
def frames(room):
    return [room.frame(pose=pose, stamp_s=10.0 + index) for index, pose in enumerate(room.orbit(3))]


def assert_reads(source, frames, **values):
    for read, frame in zip(read_frames(source, Settings(**values)), frames, strict=True):
        assert read.camera == frame.camera
        np.testing.assert_array_equal(read.color, frame.color)
        np.testing.assert_allclose(read.depth_m, frame.depth_m, atol=0.0011)
        np.testing.assert_allclose(read.map_from_camera, frame.map_from_camera, atol=1e-6)


def write_folder(folder, frames, kinds=("color", "depth", "pose")):
    (folder / "intrinsics.txt").write_text("260 0 159.5\n0 260 119.5\n0 0 1\n")
    for kind in kinds:
        (folder / kind).mkdir()
    for number, frame in enumerate(frames, 9):
        Image.fromarray(frame.color).save(folder / f"color/{number}.png")
        Image.fromarray((frame.depth_m * 1000).astype(np.uint16)).save(folder / f"depth/{number}.png")
        if "pose" in kinds:
            np.savetxt(folder / f"pose/{number}.txt", frame.map_from_camera)
    return folder


def test_a_frame_folder_is_read_in_counting_order_without_lost_frames(tmp_path, frames):
    assert_reads(write_folder(tmp_path, frames), frames)
    np.savetxt(tmp_path / "pose/10.txt", np.full((4, 4), -np.inf))
    assert_reads(tmp_path, frames[::2])


@pytest.mark.parametrize("name", ["intrinsics.txt", "depth/10.png", "pose/11.txt"])
def test_a_missing_or_damaged_file_is_named(tmp_path, frames, name):
    (write_folder(tmp_path, frames) / name).unlink()
    for _ in range(2):
        with pytest.raises(Ground3dError, match=name):
            list(read_frames(tmp_path, Settings()))
        (tmp_path / name).write_text("1 2")


def test_without_poses_only_a_single_frame_is_levelled_unasked(tmp_path, frames):
    write_folder(tmp_path, frames[:2], ("color", "depth"))
    with pytest.raises(Ground3dError, match="fixed_camera"):
        build_map(tmp_path, Settings())
    (tmp_path / "color/10.png").unlink()
    snapshot = build_map(tmp_path, Settings())
    assert snapshot.up_is_estimated and snapshot.map_from_viewer[2, 3] == pytest.approx(0.9, abs=0.01)


def test_whoever_waits_for_a_kernel_is_told_why_once(tmp_path, frames, caplog, monkeypatch):
    read_frames(write_folder(tmp_path, frames[:1]), Settings())
    monkeypatch.setattr(compiling.NOTICE, "is_given", False)
    monkeypatch.setattr(compiling.logger, "handlers", [caplog.handler])
    monkeypatch.setattr(compiling.logger, "propagate", False)
    caplog.set_level("INFO", compiling.logger.name)
    for module, notices in (("the_user_s_own", 0), ("ground3d_ros.mapping", 1), ("ground3d_ros.sensors", 1)):
        kernel = lambda: 1  # noqa: E731
        kernel.__module__ = module
        assert numba.njit(kernel)() and caplog.messages == [compiling.COMPILING] * notices


def test_what_is_no_recording_says_so(tmp_path):
    for source, cause in ((tmp_path, "not a recording"), (tmp_path / "absent.bag", "No such file")):
        with pytest.raises(Ground3dError, match=cause):
            build_map(source, Settings())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff585.5\t0\t320\r\n\r\n0\t585\t240\r\n0\t0\t1",
        "# K\n585.5,0,320\n0,585,240\n0,0,1\n",
        "Intrinsics;;\n585,5;0;320\n0;585;240\n0;0;1\n;;\n",
        "585,5 0,0 320,0\n0,0 585,0 240,0\n0,0 0,0 1,0\n",
        "[[5.855e+02, 0, 320],\n [0, 585, 240],\n [0, 0, 1]]",
        "585.5 0 320 0\n0 585 240 0\n0 0 1 0\n0 0 0 1",
        'fx,fy,cx,cy\n"585.5","585","320","240"',
    ],
)
def test_intrinsics_read_the_same_however_they_are_saved(tmp_path, text):
    (tmp_path / "k.txt").write_text(text, encoding="utf-8")
    assert read_intrinsics(tmp_path / "k.txt", 640, 480) == Pinhole(585.5, 585, 320, 240, 640, 480)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("585 0 0\n0 585 0\n320 240 1", "transposed"), ("1170 1170 640 480", "another size"), ("585 58O 320 240", "58O")],
)
def test_wrong_intrinsics_are_explained(tmp_path, text, cause):
    (tmp_path / "k.txt").write_text(text)
    with pytest.raises(Ground3dError, match=cause):
        read_intrinsics(tmp_path / "k.txt", 640, 480)


def test_wrong_poses_are_explained(tmp_path, random_pose):
    for pose, cause in ((random_pose().T, "transposed"), (np.diag([1, 1, -1, 1]), "not a rotation")):
        np.savetxt(tmp_path / "pose.txt", pose)
        with pytest.raises(Ground3dError, match=cause):
            read_pose(tmp_path / "pose.txt")


def test_a_tum_folder(tmp_path, frames):
    (tmp_path / "intrinsics.txt").write_text("260 260 159.5 119.5")
    lists = dict.fromkeys(("rgb", "depth", "groundtruth"), "# timestamp and more\n")
    for index, frame in enumerate(frames):
        Image.fromarray(frame.color).save(tmp_path / f"c{index}.png")
        Image.fromarray((frame.depth_m * 5000).astype(np.uint16)).save(tmp_path / f"d{index}.png")
        lists["rgb"] += f"{frame.stamp_s + 0.01} c{index}.png\n"
        lists["depth"] += f"{frame.stamp_s} d{index}.png\n"
        lists["groundtruth"] += (
            " ".join(map(str, np.hstack([frame.stamp_s, *pose_parts(frame.map_from_camera)]))) + "\n"
        )
    for name, text in lists.items():
        (tmp_path / f"{name}.txt").write_text(text)
    assert_reads(tmp_path, frames)


def write_bag(path, ros, frames, cameras=("/cam",), world="map", storage="SQLITE3"):
    messages = []
    for frame in frames:
        at = {"stamp_s": frame.stamp_s}
        depth = bytes(12) + ros.file((frame.depth_m * 1000).astype(np.uint16))
        for name in cameras:
            messages += [
                (f"{name}/infra/image_raw", ros.image(frame.color[..., 0], "mono8", **at)),
                (f"{name}/color/image_raw", ros.image(frame.color[..., ::-1], "bgr8", **at)),
                (f"{name}/depth/image_raw", ros.image(frame.depth_m / 2, "32FC1", frame="infrared", **at)),
                (f"{name}/aligned/image_raw/compressedDepth", ros.compressed("16UC1; compressedDepth", depth, **at)),
                (f"{name}/depth/camera_info", ros.info(Pinhole(99, 99, 160, 120, 320, 240), frame="infrared")),
                (f"{name}/color/camera_info", ros.info(frame.camera)),
            ]
    messages += [("/tf", ros.tf(world, "optical", each.map_from_camera, each.stamp_s)) for each in frames if world]
    plugin = rosbag2.StoragePlugin[storage]
    serialize = ros.store.serialize_ros1 if ros.is_ros1 else ros.store.serialize_cdr
    with rosbag1.Writer(path) if ros.is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin) as writer:
        kinds = {topic: message.__msgtype__ for topic, message in messages}
        connections = {topic: writer.add_connection(topic, kind, typestore=ros.store) for topic, kind in kinds.items()}
        for time_ns, (topic, message) in enumerate(messages, 1):
            writer.write(connections[topic], time_ns, serialize(message, kinds[topic]))
    return path


@pytest.mark.parametrize(("storage", "suffix"), [("SQLITE3", "db3"), ("MCAP", "mcap")])
def test_a_ros2_bag_finds_its_topics(tmp_path, ros, frames, storage, suffix):
    bag = write_bag(tmp_path / "bag", ros, frames, world="odom", storage=storage)
    assert_reads(bag, frames)
    (file,) = bag.glob(f"*.{suffix}")
    assert_reads(file, frames)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(Ground3dError, match="Cannot read the bag"):
        build_map(bag, Settings())


def test_a_ros1_bag_without_tf_needs_a_fixed_camera(tmp_path, ros1, frames):
    bag = write_bag(tmp_path / "still.bag", ros1, frames[:1] * 2, world=None)
    with pytest.raises(Ground3dError, match="fixed_camera"):
        build_map(bag, Settings())
    assert build_map(bag, Settings(fixed_camera=True)).map_from_viewer[2, 3] == pytest.approx(0.9, abs=0.01)


def test_two_cameras_in_a_bag_need_a_choice(tmp_path, ros, frames):
    bag = write_bag(tmp_path / "bag", ros, frames, cameras=("/left", "/right"))
    with pytest.raises(Ground3dError, match="color_topic to one of /left/color/image_raw, /right/color/image_raw"):
        build_map(bag, Settings())
    assert_reads(bag, frames, color_topic="/right/color/image_raw")


PLY = "ply\nformat {} 1.0\nelement vertex {}\n" + "".join(f"property float {axis}\n" for axis in "xyz")
PLY += "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
PLY += "element face 0\nproperty list uchar int vertex_indices\nend_header\n"
PCD = "VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA {}\n"
RED = 0xC80102
COLUMNS = lzf.compress(struct.pack("<6f2I", 1, 1, 2, 2, 3, 3, RED, RED), 99)
CLOUD_FILES = [
    ("ply", (PLY.format("ascii", 2) + "1 2 3 200 1 2\n" * 2).replace("\n", "\r\n").encode()),
    ("ply", PLY.format("binary_big_endian", 2).encode() + struct.pack(">3f3B", 1, 2, 3, 200, 1, 2) * 2),
    ("pcd", f"{PCD.format('ascii')}1 2 3 {RED}\n1 2 3 {np.uint32(RED).view(np.float32):.9g}\n".encode()),
    ("pcd", PCD.format("binary").encode() + struct.pack("<3fI", 1, 2, 3, RED) * 2),
    ("pcd", PCD.format("binary_compressed").encode() + struct.pack("<II", len(COLUMNS), 32) + COLUMNS),
]


@pytest.mark.parametrize(("suffix", "content"), CLOUD_FILES, ids=range(len(CLOUD_FILES)))
def test_cloud_files_in_every_encoding(tmp_path, suffix, content):
    (path := tmp_path / f"cloud.{suffix}").write_bytes(content)
    cloud = read_cloud_file(path)
    assert (cloud.points.tolist(), cloud.colors.tolist()) == ([[[1, 2, 3]] * 2], [[[200, 1, 2]] * 2])
    path.write_bytes(content[:-16])
    with pytest.raises(Ground3dError, match=path.name):
        read_cloud_file(path)


@pytest.mark.filterwarnings("ignore:.*no data")
@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(CLOUD_FILES), st.integers(0, 250), st.binary(max_size=3))
def test_a_damaged_cloud_file_is_refused_or_read(tmp_path_factory, sample, place, patch):
    path = tmp_path_factory.getbasetemp() / f"damaged.{sample[0]}"
    path.write_bytes(sample[1][:place] + patch + sample[1][place + 2 :])
    with contextlib.suppress(Ground3dError):
        assert read_cloud_file(path).points.shape[2] == 3


def test_a_bare_cloud_keeps_its_points_and_gets_pictures(tmp_path, room, frames):
    v, u = np.mgrid[:240:2, :320:2].reshape(2, -1)
    table = np.vstack([np.c_[frame.points_in_map(u, v), frame.color[v, u]] for frame in frames])
    table = table[np.abs(table[:, :2]).max(axis=1) < 0.6]
    path, header = tmp_path / "cloud.ply", PLY.format("ascii", len(table)).strip()
    np.savetxt(path, table, "%g", header=header, comments="")
    snapshot = build_map(path, Settings())
    on_box = room.within(snapshot.points, room.crate)
    np.testing.assert_allclose(snapshot.points[on_box].max(axis=0), room.crate[1], atol=0.005)
    assert np.mean((snapshot.normals * (snapshot.points - [0, 0, 0.15])).sum(axis=1)[on_box] > 0) > 0.95
    assert 2 <= len(snapshot.keyframes) <= 12 and not snapshot.up_is_estimated
    for keyframe in snapshot.keyframes.values():
        v, u = np.nonzero((keyframe.color == room.crate[2]).all(axis=-1))
        assert len(v) > 2000 and room.within(keyframe.points_in_map(u, v), room.crate, 0.03).mean() > 0.9
    np.savetxt(path, table * [1000, 1000, 1000, 1, 1, 1], "%g", header=header, comments="")
    with pytest.raises(Ground3dError, match="metres"):
        build_map(path, Settings())


@pytest.mark.parametrize(
    "name", ["bags/moveit_cylinder_cloud", "files/pcl_milk_carton_scene", "files/osd_unorganised_labelled"]
)
def test_real_camera_clouds_stand_on_their_floor(data, name):
    snapshot = build_map(data / name, Settings())
    assert snapshot.up_is_estimated and len(snapshot.keyframes) == 1
    assert np.mean(np.abs(snapshot.points[snapshot.normals[:, 2] > 0.9, 2]) < 0.015) > 0.8


@pytest.mark.parametrize(
    ("name", "from_a_camera"),
    [
        ("pcl_office", True),
        ("pcl_milk_color", True),
        ("cloudini_lidar", False),
        ("partnet_ascii", False),
        ("pcl_bunny_ascii", False),
        ("votenet_sunrgbd", False),
    ],
)
def test_other_real_clouds_open(data, name, from_a_camera):
    snapshot = build_map(data / "files" / name, Settings())
    assert snapshot.up_is_estimated == from_a_camera and len(snapshot.points) > 200 and snapshot.keyframes


def test_real_bags_that_cannot_be_used_say_why(data):
    with pytest.raises(Ground3dError, match="not in ROS 2 encoding"):
        build_map(data / "bags/ouster_os1_ros1_mcap", Settings())
    with pytest.raises(Ground3dError, match=r"0\.102 s apart"):
        build_map(data / "bags/realsense_d400_frame", Settings())
    (frame,) = read_frames(data / "bags/realsense_d400_frame", Settings(max_stamp_offset_s=0.2))
    assert frame.camera.fx == pytest.approx(613.2, abs=0.1) and np.mean(frame.depth_m > 0) > 0.9
