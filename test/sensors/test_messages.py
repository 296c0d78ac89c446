import contextlib
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ground3d_ros.sensors.clouds import cloud_fields, cloud_records, decode_cloud
from ground3d_ros.sensors.images import decode_color, decode_depth, image_fields
from ground3d_ros.types import Ground3dError

MILLIMETRES = np.array([[0, 0, 1500, 1503], [1490, 0, 40000, 7]], np.uint16)


def rvl(values):
    nibbles, previous, rest = [], 0, list(map(int, values))

    def put(number):
        nibbles.append(number % 8 + 8 * (number > 7))
        if number > 7:
            put(number // 8)

    while rest:
        zeros = next((index for index, value in enumerate(rest) if value), len(rest))
        end = [*rest, 0].index(0, zeros)
        put(zeros)
        put(end - zeros)
        for value in rest[zeros:end]:
            put(2 * abs(value - previous) - (value < previous))
            previous = value
        rest = rest[end:]
    digits = "".join(f"{nibble:x}" for nibble in nibbles) + "0" * (-len(nibbles) % 8)
    return np.frombuffer(bytes.fromhex(digits), ">u4").astype("<u4").tobytes()


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "kind"), [("16UC1", "<u2"), ("mono16", ">u2"), ("32FC1", "<f4"), ("32FC1", ">f4")]
)
def test_depth_is_metres_whatever_its_layout(ros, encoding, kind, padding):
    pixels = (MILLIMETRES / 1000 if "f" in kind else MILLIMETRES).astype(kind)
    depth_m = decode_depth(ros.image(pixels, encoding, padding))
    assert depth_m.dtype == np.float32
    np.testing.assert_allclose(depth_m, MILLIMETRES / 1000, rtol=1e-6)


def test_only_positive_infinity_survives_as_open_space(ros):
    pixels = np.array([[0, np.nan, -np.inf, np.inf, -1]], np.float32)
    assert decode_depth(ros.image(pixels, "32FC1")).tolist() == [[0, 0, 0, np.inf, 0]]


@pytest.mark.parametrize("encoding", ["mono8", "rgb8"])
def test_a_picture_of_depth_is_refused_by_name(ros, encoding):
    with pytest.raises(Ground3dError, match=encoding):
        decode_depth(ros.image(np.zeros((2, 2), np.uint8), encoding))


@pytest.mark.parametrize(
    ("encoding", "red"),
    [("rgb8", [200, 1, 2]), ("bgr8", [2, 1, 200]), ("rgba8", [200, 1, 2, 9]), ("bgra8", [2, 1, 200, 9])],
)
def test_red_stays_red(ros, encoding, red):
    assert decode_color(ros.image(np.array([[red]] * 2, np.uint8), encoding, padding=1)).tolist() == [[[200, 1, 2]]] * 2


def test_grey_and_compressed_colour(ros):
    assert decode_color(ros.image(np.array([[7]], np.uint8), "mono8")).tolist() == [[[7, 7, 7]]]
    jpeg = ros.file(np.full((8, 8, 3), [200, 0, 0], np.uint8), "JPEG")
    np.testing.assert_allclose(
        decode_color(ros.compressed("bgr8; jpeg compressed bgr8", jpeg))[0, 0], [200, 0, 0], atol=3
    )


@pytest.mark.parametrize("codec", ["", " png", " rvl"])
def test_compressed_depth(ros, codec):
    body = struct.pack("<II", 4, 2) + rvl(MILLIMETRES.ravel()) if "rvl" in codec else ros.file(MILLIMETRES)
    data = struct.pack("<iff", 0, 10100.0, -1009.0) + body
    whole, inverse = (
        decode_depth(ros.compressed(f"{kind}; compressedDepth{codec}", data)) for kind in ("16UC1", "32FC1")
    )
    np.testing.assert_allclose(whole, MILLIMETRES / 1000, rtol=1e-6)
    np.testing.assert_allclose(inverse, (MILLIMETRES > 0) * 10100 / (MILLIMETRES + 1009.0), rtol=1e-6)


def test_jpeg_depth_is_refused(ros):
    with pytest.raises(Ground3dError, match="JPEG"):
        decode_depth(ros.compressed("16UC1; jpeg compressed", ros.file(np.zeros((8, 8), np.uint8), "JPEG")))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.binary(max_size=40), st.sampled_from(["rvl", "png"]))
def test_damaged_compressed_depth_is_refused_or_has_its_size(ros, body, codec):
    with contextlib.suppress(Ground3dError):
        data = bytes(12) + struct.pack("<II", 3, 2) + body
        assert decode_depth(ros.compressed(f"16UC1; compressedDepth {codec}", data)).shape == (2, 3)


def test_images_make_the_trip_bit_for_bit(room):
    frame = room.frame(noise=np.random.default_rng(0))
    np.testing.assert_array_equal(decode_color(SimpleNamespace(**image_fields(frame.color))), frame.color)
    np.testing.assert_array_equal(decode_depth(SimpleNamespace(**image_fields(frame.depth_m))), frame.depth_m)


def test_cloud_colour_is_a_float_with_the_bits_00rrggbb(ros):
    points, colors = np.array([[1.0, 2, 3]]), np.array([[0x81, 0x22, 0x33]], np.uint8)
    cloud = SimpleNamespace(**cloud_fields(points, colors, ros.field, object_id=np.array([7])))
    assert [(field.name, field.datatype) for field in cloud.fields[3:]] == [("rgb", 7), ("object_id", 6)]
    assert bytes(cloud.data) == struct.pack("<3f2I", 1, 2, 3, 0x812233, 7)
    assert decode_cloud(cloud).colors.tolist() == [colors.tolist()]
    assert cloud_records(cloud)["object_id"].tolist() == [[7]]


def test_an_empty_cloud_is_valid(ros):
    cloud = SimpleNamespace(**cloud_fields(np.empty((0, 3)), np.empty((0, 3), np.uint8), ros.field))
    assert len(cloud.fields) == 4 and decode_cloud(cloud).points.shape == (1, 0, 3)


def test_a_big_endian_cloud_with_padding(ros):
    places = zip(("rgb", "x", "y", "z"), (0, 8, 12, 16), strict=True)
    fields = [ros.field(name=name, offset=offset, datatype=7, count=1) for name, offset in places]
    row = struct.pack(">I4x3f4x", 0xFF0001, 1, 2, 3) + bytes(5)
    layout = {"height": 2, "width": 1, "point_step": 24, "row_step": 29, "is_bigendian": True}
    cloud = decode_cloud(SimpleNamespace(fields=fields, data=2 * row, **layout))
    assert (cloud.points.tolist(), cloud.colors.tolist()) == ([[[1, 2, 3]]] * 2, [[[255, 0, 1]]] * 2)


def test_ros_reads_our_clouds():
    reference = pytest.importorskip("sensor_msgs_py.point_cloud2")
    from sensor_msgs.msg import PointCloud2, PointField

    points = np.arange(6, dtype=np.float32).reshape(2, 3)
    cloud = PointCloud2(**cloud_fields(points, np.zeros((2, 3), np.uint8), PointField))
    assert [list(point) for point in reference.read_points(cloud, ["x", "y", "z"])] == points.tolist()
