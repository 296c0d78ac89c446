import numpy as np
import pytest

from ground3d_ros.sensors.transforms import TransformBuffer, TransformError, pose_matrix, pose_parts


def turned(x, yaw):
    return pose_matrix([x, 0, 0], [0, 0, np.sin(yaw / 2), np.cos(yaw / 2)])


@pytest.fixture
def driving():
    buffer = TransformBuffer()
    buffer.add("map", "base", 101.0, turned(2, 1.0))
    buffer.add("map", "base", 100.0, turned(0, 0.0))
    buffer.add("base", "camera", 0.0, np.eye(4), static=True)
    return buffer


def test_any_two_frames_of_a_random_tree_are_related(random_pose):
    rng, buffer, in_root = np.random.default_rng(0), TransformBuffer(), [np.eye(4)]
    for child in range(1, 12):
        parent, pose = rng.integers(child), random_pose()
        in_root.append(in_root[parent] @ pose)
        buffer.add(f"/{parent}", str(child), 3.0, pose, static=bool(child % 2))
    for a, b in rng.integers(12, size=(30, 2)):
        np.testing.assert_allclose(
            buffer.lookup(str(a), str(b), 3.0), np.linalg.inv(in_root[a]) @ in_root[b], atol=1e-9
        )


def test_motion_is_interpolated(driving):
    np.testing.assert_allclose(driving.lookup("map", "camera", 100.25), turned(0.5, 0.25), atol=1e-9)
    np.testing.assert_allclose(driving.lookup("map", "camera", None), turned(2, 1.0), atol=1e-9)


@pytest.mark.parametrize(("stamp_s", "cause"), [(99.9, "known from 100"), (101.1, "to 101"), (1.7e9, "use_sim_time")])
def test_it_never_extrapolates(driving, stamp_s, cause):
    with pytest.raises(TransformError, match=cause):
        driving.lookup("map", "camera", stamp_s)


def test_a_split_tree_names_both_frames_and_where_they_hang(driving):
    driving.add("mount", "optical", 0.0, np.eye(4), static=True)
    with pytest.raises(TransformError, match=r"'map' to 'optical'.*'optical' hangs below 'mount'"):
        driving.lookup("map", "optical", 100.0)


def test_clearing_keeps_static_transforms(driving):
    driving.clear()
    assert driving.frames() == {"base", "camera"}


def test_a_link_starts_anew_when_its_time_jumps_back_unless_it_is_recorded(driving):
    driving.add("map", "base", 95.0, turned(7, 0.0))
    assert driving.lookup("map", "camera", None)[0, 3] == 7
    recorded = TransformBuffer(horizon_s=np.inf)
    for stamp_s in (101.0, 95.0):
        recorded.add("map", "base", stamp_s, turned(stamp_s, 0.0))
    assert recorded.lookup("map", "base", 98.0)[0, 3] == pytest.approx(98)


def test_loops_and_broken_transforms_do_no_harm(driving):
    driving.add_values("map", "base", 100.5, (np.nan, 0, 0, 0, 0, 0, 1), static=False)
    np.testing.assert_allclose(driving.lookup("map", "base", 100.5), turned(1, 0.5), atol=1e-9)
    driving.add("camera", "map", 0.0, np.eye(4), static=True)
    with pytest.raises(TransformError):
        driving.lookup("map", "elsewhere", 100.0)


def test_it_agrees_with_tf2(random_pose):
    tf2_ros = pytest.importorskip("tf2_ros")
    from rclpy.time import Time

    from ground3d_ros.nodes.messages import header_message, tf_message

    ours, theirs = TransformBuffer(), tf2_ros.Buffer()
    for parent, child in (("map", "a"), ("a", "b"), ("map", "c")):
        for stamp_s in (1.0, 2.0):
            message = tf_message(header_message(parent, stamp_s), child, random_pose())
            ours.add_message(message, static=False)
            theirs.set_transform(message.transforms[0], "test")
    expected = theirs.lookup_transform("c", "b", Time(seconds=1.3)).transform.translation
    np.testing.assert_allclose(
        pose_parts(ours.lookup("c", "b", 1.3))[0], [expected.x, expected.y, expected.z], atol=1e-6
    )
