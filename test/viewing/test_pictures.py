"""Pictures of a made-up scene whose pixels are known: a square plate before a wall, and a bar before the plate."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.types import Answer, GroundedObject, Measurement, Quantity, Status
from ground3d_ros.viewing.lettering import font, wrap
from ground3d_ros.viewing.palette import object_color
from ground3d_ros.viewing.pictures import STATUS_COLORS, WIDTH_PX, draw_answer
from ground3d_ros.viewing.projection import covered_pixels
from ground3d_ros.viewing.views import choose_views

PLATE, BAR = np.s_[40:200, 80:240], np.s_[:, 150:156]
GREY = 100


def view(yaw=0.0, barred=False, size=(320, 240)):
    depth_m = np.full(size[::-1], 3, np.float32)
    depth_m[PLATE] = 1
    if barred:
        depth_m[BAR] = 0.5
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", yaw).as_matrix() @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]
    return Frame(np.full((*depth_m.shape, 3), GREY, np.uint8), depth_m, Pinhole(300, 300, 160, 120, *size), pose, 0.0)


def plate(frame, id=1, step=3):
    v, u = np.mgrid[40:200:step, 80:240:step].reshape(2, -1)
    points = frame.points_in_map(u, v)
    return GroundedObject(id, "plate", 0.9, upright_box(points), points, frame.color[v, u], 0.0)


def snapshot(*frames, points=()):
    points = np.reshape(points, (-1, 3)).astype(np.float32)
    colors = np.full(points.shape, (200, 0, 0), np.uint8)
    return Snapshot(1, 1, points, colors, points, 0.01, dict(enumerate(frames)), np.eye(4), 0.0)


def answer(*objects, **fields):
    return Answer(Status.OK, "There.", objects=objects, **fields)


def count(picture, color):
    return (picture == color).all(axis=-1).sum()


@pytest.mark.parametrize("step", [1, 3, 8])
def test_sparse_points_cover_their_surface_but_not_what_hides_it(step):
    barred = view(barred=True)
    covered, truth = covered_pixels(barred, plate(view(), step=step).points), barred.depth_m == 1
    assert not covered[~truth].any()
    assert covered[truth].mean() > 0.8


def test_the_view_that_shows_most_wins_over_newer_ones():
    clear, half_hidden = view(), view()
    half_hidden.depth_m[:, :160] = 0.5
    assert choose_views(snapshot(clear, half_hidden, view(yaw=3)), [plate(clear)]) == [clear]


def test_a_view_that_sees_through_the_object_is_not_chosen():
    before, after = view(), view()
    after.depth_m[:] = 3
    assert choose_views(snapshot(before, after), [plate(before)]) == [before]


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_objects_in_different_keyframes_are_all_drawn(number):
    frames = [view(yaw=1.5 * turn) for turn in range(number)]
    objects = [plate(frame, id) for id, frame in enumerate(frames, 1)]
    assert choose_views(snapshot(*frames), objects) == frames
    picture = draw_answer(snapshot(*frames), answer(*objects))
    assert picture.dtype == np.uint8 and picture.shape[1:] == (WIDTH_PX, 3)
    assert all(count(picture, object_color(position)) > 1000 for position in range(number))
    assert count(picture, object_color(number)) == 0


def test_the_tint_and_the_dimension_line_lie_where_the_points_do():
    frame = view()
    before = frame.color.copy()
    height = Measurement(Quantity.HEIGHT, 0.5, 0.01, (1,), line=frame.points_in_map(*np.array([[100, 100], [50, 190]])))
    picture = draw_answer(snapshot(frame), answer(plate(frame), measurements=(height,))).astype(int)
    at = picture[1::3, 1::3]  # back to the frame's pixels
    bluish = at[:240, :, 2] - at[:240, :, 0] > 40
    assert bluish[PLATE].mean() > 0.9 and not bluish[:, :76].any() and not bluish[204:].any()
    assert (at[52:188, 100] > 240).all()
    assert np.array_equal(frame.color, before)


@pytest.mark.parametrize(
    ("text", "drawn"), [("It is 0.50 m tall.", False), ("It is 0.50 m tall and 0.50 m wide.", True)]
)
def test_a_second_dimension_is_drawn_only_if_the_text_names_it(text, drawn):
    frame = view()
    corners = frame.points_in_map(*np.array([[100, 100, 220], [50, 190, 190]]))
    height = Measurement(Quantity.HEIGHT, 0.5, 0.01, (1,), line=corners[:2])
    width = Measurement(Quantity.WIDTH, 0.5, 0.01, (1,), line=corners[1:])
    picture = draw_answer(snapshot(frame), Answer(Status.OK, text, None, (plate(frame),), (height, width)))
    assert (picture[3 * 190 + 1, 3 * 110 : 3 * 210] > 240).all() == drawn


@pytest.mark.parametrize("keyframes", [(), (view(yaw=3),)])
def test_an_object_that_no_keyframe_shows_is_drawn_on_the_map(keyframes):
    thing = plate(view())
    scene = snapshot(*keyframes, points=thing.points + np.array([0.1, 0.3, 0]))
    picture = draw_answer(scene, answer(thing))
    assert count(picture, object_color(0)) > 1000
    assert (picture[..., 0] - picture[..., 1].astype(int) > 150).sum() > 3000  # the map's red


def test_without_objects_the_newest_view_is_shown_and_without_a_map_the_caption_alone():
    old, new = view(), view(yaw=1)
    assert choose_views(snapshot(old, new), []) == [new]
    caption = draw_answer(snapshot(), answer(), "Anything?")
    assert len(caption) < 150 and count(caption, STATUS_COLORS[Status.OK]) > 300
    assert np.array_equal(draw_answer(snapshot(new), answer(), "Anything?")[-len(caption) :], caption)


@pytest.mark.parametrize("size", [(320, 240), (241, 431), (1280, 250)])
@pytest.mark.parametrize("points", [0, 1, 2])
def test_odd_objects_and_image_shapes_still_give_a_picture(size, points):
    frame = view(size=size)
    whole = plate(frame)
    round_the_camera = replace(whole.box, size=np.full(3, 50.0))
    thing = replace(whole, label="", box=round_the_camera, points=whole.points[:points], colors=whole.colors[:points])
    touching = Measurement(Quantity.GAP, 0.0, 0.0, (1,), line=whole.points[[0, 0]])
    for scene in snapshot(frame), snapshot(points=whole.points[:1]):
        picture = draw_answer(scene, answer(thing, measurements=(touching,)))
        assert (count(picture, object_color(0)) > 0) == (points > 0)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(st.characters(), max_size=40), st.integers(1, 100), st.integers(60, 900), st.integers(1, 5))
def test_any_text_fits_its_lines(text, repeats, width_px, max_lines):
    lines = wrap(text * repeats, 20, width_px, max_lines)
    assert len(lines) <= max_lines
    assert all(line.isprintable() and font(20).getlength(line) <= width_px for line in lines)


def test_text_is_spelt_for_the_font_and_a_cut_is_marked():
    assert wrap("Où est\nla Tür\x00? 3 ± 1 m³ \udcff", 20, 900, 1) == ["Ou est la Tur? 3 ± 1 m3"]
    assert wrap("word " * 100_000, 20, 900, 2)[-1].endswith("word …")
