"""The real networks on real recordings."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage.data import stereo_motorcycle

from ground3d_ros import Ground3dError, Scene, Status
from ground3d_ros.backends.open_vocab import backend
from ground3d_ros.backends.protocol import Query
from ground3d_ros.engine import Engine
from ground3d_ros.language.plan import Target
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.mapping.saved import SavedMap, write_map
from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request


def scene_of(frames, **settings):
    mapper = Mapper(Settings(**settings))
    for frame in frames:
        mapper.integrate(frame)
    return Scene(mapper.snapshot(), Settings(**settings))


@pytest.fixture(scope="module")
def table_top(data):
    return Scene.open(data / "frames/nocs_real_test_1")


def motorcycle(columns_with_depth=741):
    color, _, disparity_px = stereo_motorcycle()
    depth_m = np.nan_to_num(192.0 / (disparity_px + 31.086)).astype(np.float32)
    depth_m[:, columns_with_depth:] = 0
    level = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
    return Frame(color, depth_m, Pinhole(995, 995, 311, 255, 741, 500), level, 0.0)


def test_flying_pixels_do_not_join_the_shelf_to_the_motorcycle():
    scene = scene_of([motorcycle()], fixed_camera=True)
    assert scene.ask("Where is the motorcycle?").objects[0].box.size[1] < 0.5
    assert scene.ask("How far is it from the shelf?").measurements[0].value > 0.8


def test_a_thing_in_view_without_depth_is_not_absent():
    scene = scene_of([motorcycle(columns_with_depth=60)])
    assert scene.ask("Is there a motorcycle?").verdict is True
    assert scene.ask("Is there a bathtub?").verdict is False
    answer = scene.ask("How tall is the motorcycle?")
    assert (answer.status, answer.measurements) == (Status.UNSURE, ())


@pytest.mark.parametrize(("name", "published_m"), [("mug", 0.1011), ("bowl", 0.0657), ("laptop", 0.1686)])
def test_heights_on_a_table_match_the_published_ones(table_top, name, published_m):
    answer = table_top.ask(f"How tall is the {name}?")
    assert (answer.status, answer.measurements[0].value) == (Status.OK, pytest.approx(published_m, abs=0.008))


def test_a_mug_holds_neither_the_table_nor_the_wall_behind_its_handle(table_top, data):
    mug = table_top.ask("Where is the mug?").objects[0]
    u, v, _ = next(iter(table_top.snapshot.keyframes.values())).project(mug.points)
    ids = np.asarray(Image.open(data / "frames/nocs_real_test_1/instance/000000.png"))
    assert np.mean(ids[v.round().astype(int), u.round().astype(int)] == 4) > 0.9
    assert mug.box.size.max() < 0.12


def test_a_part_is_found_on_its_whole_and_keeps_its_id(table_top):
    laptop = table_top.ask("Where is the laptop?").objects[0]
    screen = table_top.ask("Where is its screen?").objects[0]
    assert np.percentile(screen.points[:, 2], 10) > 0.02 > np.percentile(laptop.points[:, 2], 10)
    assert screen.points[:, 2].max() == pytest.approx(laptop.points[:, 2].max(), abs=0.02)
    keyboard = table_top.ask("Where is the laptop keyboard?").objects[0]
    assert np.percentile(keyboard.points[:, 2], 95) < 0.03
    assert table_top.ask("the screen of the laptop").objects[0].id == screen.id


def test_nothing_is_invented(table_top):
    assert table_top.ask("Is there an elephant?").verdict is False
    assert table_top.ask("How tall is the refrigerator?").status is Status.NOT_FOUND
    assert table_top.ask("Where is the green laptop?").status is Status.NOT_FOUND


def test_an_attribute_that_does_not_fit_is_not_ok(table_top):
    assert table_top.ask("Where is the round bowl?").status is Status.OK
    for thing in ("wooden laptop", "paper mug", "full bowl", "empty bowl"):
        assert table_top.ask(f"Where is the {thing}?").status is not Status.OK, thing
    assert table_top.ask("Does the laptop have a screen?").verdict is True


def following(scene, *keyframes):
    """An engine that knows what the scene's does, and whose map now has these keyframes."""
    engine, known = Engine(Settings()), scene._engine.memory
    engine.update(scene.snapshot)
    for each in known.understood():
        engine.memory.recall(known.understanding(each))
    engine.update(replace(scene.snapshot, keyframes=dict(enumerate(keyframes, 2))))
    return engine


def test_blanking_a_thing_removes_it_and_needs_no_new_look(table_top):
    (keyframe,) = table_top.snapshot.keyframes.values()
    rows, columns, _, _ = keyframe.pixels_of(table_top.ask("Where is the mug?").objects[0].points)
    color, depth_m = keyframe.color.copy(), keyframe.depth_m.copy()
    window = np.s_[rows.min() - 9 : rows.max() + 9, columns.min() - 9 : columns.max() + 9]
    color[window], depth_m[window] = 128, 0
    engine = following(table_top, replace(keyframe, color=color, depth_m=depth_m))
    assert engine.pending == 0 and engine.ask(Request("Is there a mug?")).verdict is False
    answer = engine.ask(Request("How tall is the laptop?"))
    assert (answer.status, answer.measurements[0].value) == (Status.OK, pytest.approx(0.1686, abs=0.008))
    assert following(table_top, replace(keyframe, color=color)).pending == 1  # another picture, and no blank


def test_unread_views_that_could_outvote_a_name_leave_it_in_doubt_unless_it_is_clear(table_top):
    (keyframe,) = table_top.snapshot.keyframes.values()
    unread = [replace(keyframe, color=keyframe.color // number, stamp_s=number) for number in (2, 3)]
    engine, doubted = following(table_top, keyframe, *unread), set()
    for name in "laptop", "bowl", "mug", "desk", "cup", "computer", "keyboard", "monitor", "jar", "plate":
        before, after = table_top.ask(f"Where is a {name}?"), engine.ask(Request(f"Where is a {name}?"))
        if before.status is Status.OK:
            doubted.add(is_doubted := before.objects[0].confidence < 0.8)
            assert after.status is (Status.UNSURE if is_doubted else Status.OK), name
    assert doubted == {True, False}


def test_features_are_evicted_to_stay_within_the_budget_and_answers_stay_the_same(table_top):
    engine = following(table_top, *table_top.snapshot.keyframes.values())
    engine.memory._budget_bytes = budget_bytes = engine.memory.feature_bytes()
    for question in "How tall is the mug?", "How tall is the laptop?", "How tall is the cup?":
        assert engine.ask(Request(question)).text == table_top.ask(question).text
        assert engine.memory.feature_bytes() <= budget_bytes
    assert engine.memory_use()[1]["features"] == 3


def test_a_rolled_camera_gives_the_same_answer(data, table_top):
    frame = next(read_frames(data / "frames/nocs_real_test_1", Settings()))
    old = frame.camera
    camera = replace(old, cx=old.width - 1 - old.cx, cy=old.height - 1 - old.cy)
    pose = frame.map_from_camera @ np.diag([-1, -1, 1, 1])
    rolled = scene_of([Frame(frame.color[::-1, ::-1].copy(), frame.depth_m[::-1, ::-1].copy(), camera, pose, 0.0)])
    found, expected = (scene.ask("Where is the bowl?").objects[0] for scene in (rolled, table_top))
    assert found.points == pytest.approx(expected.points, abs=1e-5)


def test_a_bare_coloured_cloud_is_asked_about_and_vouches_for_no_absence(table_top, tmp_path):
    (frame,) = table_top.snapshot.keyframes.values()
    rows, columns = np.nonzero(frame.depth_m)
    points = frame.points_in_map(columns, rows)
    cloud = replace(table_top.snapshot, points=points, colors=frame.color[rows, columns], normals=0 * points)
    write_map(tmp_path / "cloud.ply", SavedMap(cloud))
    Scene.open(tmp_path / "cloud.ply", max_keyframes=1).save(tmp_path / "cloud.npz")
    scene = Scene.open(tmp_path / "cloud.npz")
    answer = scene.ask("How tall is the mug?")
    assert (answer.status, answer.measurements[0].value) == (Status.OK, pytest.approx(0.1011, abs=0.008))
    assert scene.ask("Is there an elephant?").status is Status.UNSURE


def test_a_cabinet_seen_from_all_round_is_one_object_of_its_published_size(data):
    answer = Scene.open(data / "sequences/tum_fr3_cabinet").ask("How big is the cabinet?")
    assert (answer.status, len(answer.objects)) == (Status.OK, 1)
    assert answer.objects[0].box.size == pytest.approx([0.79, 0.45, 0.55], abs=0.03)


@pytest.fixture(scope="module")
def kitchen(data):
    lap = list(read_frames(data / "sequences/7scenes_redkitchen", Settings()))
    return scene_of([*lap, *(replace(frame, stamp_s=frame.stamp_s + lap[-1].stamp_s + 1) for frame in lap)])


def test_the_kitchen_still_has_two_mugs_after_a_second_lap(kitchen):
    answer = kitchen.ask("Where is the mug?")
    assert (answer.status, len(answer.objects)) == (Status.AMBIGUOUS, 2)
    # One view's mask takes in a strip of the table, and others the cupboards behind a chair's slats.
    assert max(mug.box.size.max() for mug in answer.objects) < 0.125
    assert max(chair.box.size[0] for chair in kitchen.ask("Where are the chairs?").objects) < 0.6
    assert kitchen.ask("How many mugs are there?").measurements[0].value == 2
    answer = kitchen.ask("How tall is the table?")
    assert (answer.status, answer.measurements[0].value) == (Status.OK, pytest.approx(0.73, abs=0.03))
    assert [thing.label for thing in kitchen.ask("What is on the table?").objects].count("mug") == 2


def test_segmenting_only_promising_boxes_loses_no_likely_thing(kitchen, monkeypatch):
    def likely(noun):
        kitchen._engine.memory._found.clear()
        picks = kitchen._engine.memory.ground(Query("", None, target=Target(noun))).picks
        return [pick.confidence for pick in picks if pick.confidence > 0.25]

    nouns = "notice board", "paper", "stapler", "drinking glass"
    found = list(map(likely, nouns))
    monkeypatch.setattr(backend, "WORTH_SEGMENTING", -np.inf)
    assert any(found) and found == [pytest.approx(likely(noun), abs=0.01) for noun in nouns]


def test_a_model_of_the_wrong_kind_is_refused(room):
    with pytest.raises(Ground3dError, match=r"sam2\.1-hiera-tiny"):
        scene_of([room.frame()], detector_model=Settings.segmenter_model)
