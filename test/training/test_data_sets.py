"""Data sets as we write them, as their authors publish them, and as they arrive damaged."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from ground3d_ros.backends.open_vocab.images import look
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.training import evaluation
from ground3d_ros.training.layout import TASKS, Files, entries
from ground3d_ros.training.making import Order, from_recordings, from_rooms
from ground3d_ros.training.metrics import lengths_m
from ground3d_ros.training.questions import Asker, Item
from ground3d_ros.training.rooms.arranging import Placed, Room
from ground3d_ros.training.rooms.catalog import KINDS
from ground3d_ros.training.rooms.rendering import Stage
from ground3d_ros.training.samples import NOTHING, PHRASE
from ground3d_ros.training.scannet import read_exchanges
from ground3d_ros.training.sources import entries_of
from ground3d_ros.types import Ground3dError


def block(low, high):
    return np.stack(np.meshgrid(*map(np.linspace, low, high, [12] * 3)), axis=-1).reshape(-1, 3)


def test_every_phrase_has_a_target_that_is_there_unless_it_is_said_not_to_be(samples):
    assert any(len(talk) > 1 for sample in samples for talk in sample.dialogues)
    for sample in samples:
        for one in (one for talk in sample.dialogues for one in talk):
            assert len(PHRASE.findall(one.answer)) == len(one.targets)
            assert all(sample.superpoints_of(target).any() == (target[1] != NOTHING) for target in one.targets)


def test_all_kinds_of_question_are_asked_and_their_answers_are_right():
    items = [
        Item(0, "table", block((2, 0.5, 0), (3, 1.1, 0.75))),
        Item(1, "mug", block((1, -0.5, 0), (1.1, -0.4, 0.2))),
        Item(2, "chair", block((2, 1.3, 0), (2.4, 1.7, 1.0))),
        Item(3, "chair", block((4, -2, 0), (4.4, -1.6, 0.6))),
        Item(0, "top", block((2, 0.5, 0.7), (3, 1.1, 0.75)), whole_id=0),
    ]
    names, rngs = ["table", "mug", "chair", "chair"], map(np.random.default_rng, range(8))
    asked = [talk[0] for rng in rngs for talk in Asker(items, names, rng).dialogues(["sofa"], picks=True)]
    assert {one.task for one in asked} == set(TASKS)
    picked = {(PHRASE.findall(one.answer)[0], one.targets[0][1]) for one in asked if "chair" in one.answer}
    first, second = ("leftmost", "nearest", "tallest", "biggest", "adjacent"), ("rightmost", "farthest", "shortest")
    assert picked - {("smallest chair", 3)} <= {(f"{w} chair", 2) for w in first} | {(f"{w} chair", 3) for w in second}
    for one in asked:
        if one.task == "scale_estimation" and one.targets == (("object", 0),):
            assert lengths_m(one.answer) == pytest.approx([1, 0.75, 0.6], abs=0.02)
        if one.task == "distance_estimation":
            assert lengths_m(one.answer) == pytest.approx([0.9 * 2**0.5], abs=0.02)
        if one.task in ("relative_depth_forward", "relative_position_forward_reasoning"):
            assert bool(re.search("further|left", one.answer)) == (one.targets[0][1] == 0)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_a_thing_is_rendered_where_it_stands_and_as_tall_as_it_is(kind, room):
    rng, thing = np.random.default_rng(0), Placed(kind, np.array(kind.most_m), np.zeros(3), 0.3)
    height_m, reach_m = kind.most_m[2], 2 * max(kind.most_m)
    pose = room.pose((0.2, -reach_m, height_m + 0.2), (0, 0, height_m / 2))
    shot = Stage(Room(np.array([6.0, 6.0]), [thing]), rng).shoot(pose, rng)
    rows, columns = np.nonzero((shot.objects == 0) & (shot.frame.depth_m > 0))
    points = shot.frame.points_in_map(columns, rows)
    assert points[:, 2].max() == pytest.approx(height_m, rel=0.06, abs=0.01)
    assert (np.abs(points[:, :2]) < thing.bounds[1, :2] + 0.15).mean() > 0.99


def test_a_view_kept_aside_has_its_frame(samples):
    (frame,) = read_frames(samples[-1].recording, Settings())
    assert look(frame, samples[-1].cloud.points)[2].mean() > 0.9
    assert samples[0].recording is None


def test_hints_are_stored_and_no_superpoint_crosses_one(tmp_path):
    order = Order(tmp_path, Settings(voxel_size_m=0.03), points=2000, val_share=0, hints=True, seed=0)
    from_rooms(order, 1)
    sample = entries(tmp_path, "train")[0].load()
    assert len(sample.outlines) > 3
    for outline in sample.outlines:
        assert set(np.bincount(sample.cloud.superpoints, outline.covers) / sample.cloud.sizes) <= {0, 1}
    with pytest.raises(Ground3dError, match="is not empty"):
        from_rooms(order, 1)


def test_a_recording_is_labelled_and_marked_as_model_labelled(data, tmp_path):
    order = Order(tmp_path, Settings(), points=8000, val_share=1, hints=False, seed=0)
    from_recordings(order, [data / "frames/nocs_real_test_1"], most_views=1, wholes=0)
    (sample,) = (entry.load() for entry in entries(tmp_path, "val"))
    (found,) = (
        one
        for one, *more in sample.dialogues
        if one.answer == "The <p>laptop</p><SEG>." and not more and one.task == "named_grounding"
    )
    (frame,), source = read_frames(sample.recording, Settings()), data / "frames/nocs_real_test_1"
    rows, columns, *_ = frame.pixels_of(sample.cloud.points[sample.points_of(found.targets[0])])
    label = np.median(np.asarray(Image.open(source / "instance/000000.png"))[rows, columns])
    assert json.loads((source / "labels.json").read_text())[str(int(label))]["name"] == "laptop"
    assert all(json.loads(path.read_text())["labels"] == "model-labelled" for path in tmp_path.rglob("*.json"))


@pytest.fixture
def copy(rooms, tmp_path):
    shutil.copytree(rooms, tmp_path / "scannet")
    return Files(tmp_path / "scannet", "room0_00000", "0")


def test_the_published_layout_is_read_with_its_quirks(copy, samples):
    for path in (copy.array("normal.npy"), copy.root / "dataset.json", copy.questions("object")):
        path.unlink()
    (copy.root / "part_ground3d_train.txt").write_bytes(b"\xef\xbb\xbfroom0_00000\r\n\r\n")
    asked = {"question": "How big?", "answer": "The <p>lid</p><SEG>.", "object_id": ["4"]}
    mapping = {"scene_level_metrics": [1], "lid": {"scale_estimation": [asked], "other": 3}}
    copy.questions("part").write_text(json.dumps(mapping))
    turn = {"question": "And?", "answer": "<p>a</p><SEG> <p>b</p><SEG>", "part_id": [2], "object_id": 1}
    copy.dialogues.write_text(json.dumps({"k": {"c": [{"raw_model_output": "?"}, turn]}}))
    sample = entries(copy.root.parent, "train")[0].load()
    assert [one.targets for (one,) in sample.dialogues] == [(("part", 4),), (("part", 2), ("object", 1))]
    assert np.median((sample.cloud.normals * samples[0].cloud.normals).sum(axis=1)) > 0.9


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("vert.npy", b"\x93NUMPY"),
        ("vert.npy", np.zeros((5, 3))),
        ("vert.npy", np.full((5, 6), np.nan)),
        ("vert.npy", np.array([{}], object)),
        ("sp_label.npy", np.zeros(5, int)),
        ("object_label.npy", np.zeros(5)),
        ("hints.npz", b"PK"),
        ("json", b"{"),
        ("json", b"[]"),
        ("json", b'{"a": {"scale_estimation": [{"question": "?"}]}}'),
        ("json", b'{"a": {"scale_estimation": [{"question": 1, "answer": "a"}]}}'),
        ("json", b'{"a": {"scale_estimation": [{"question": "?", "answer": "a", "object_id": ["x"]}]}}'),
        ("json", b'{"a": {"scale_estimation": [{"question": "?", "answer": "<p></p> a</p>"}]}}'),
    ],
)
def test_a_malformed_sample_is_reported_with_its_file(copy, file, content):
    path = copy.questions("object") if file == "json" else copy.array(file)
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(Ground3dError, match=re.escape(f"{path} is malformed")):
        copy.read()


def test_a_view_without_labels_is_not_taught_as_if_it_had_no_masks(copy):
    for level in ("object", "part"):
        copy.array(f"{level}_label.npy").unlink()
    with pytest.raises(Ground3dError, match="no mask is known"):
        copy.read()


def test_what_is_no_whole_data_set_is_told_apart(copy):
    (copy.root / "part_ground3d_train.txt").unlink()
    (bag := copy.root / "kitchen.mcap").write_bytes(b"\x89MCAP0")
    for path, message in {copy.root: "cut short", bag: "from a recording", bag.with_stem("x"): "not exist"}.items():
        with pytest.raises(Ground3dError, match=message):
            entries_of([path], "train")


@pytest.mark.parametrize(("share", "counts", "aside"), [(0.2, [1] * 10, 2), (0.2, [3, 3, 4], 2), (0.07, [100], 7)])
def test_the_share_kept_aside_holds_however_short_the_recordings(tmp_path, share, counts, aside):
    order = Order(tmp_path, Settings(), points=1000, val_share=share, hints=False, seed=0)
    splits = [[order.split(i, count, sum(counts[:row])) for i in range(count)] for row, count in enumerate(counts)]
    assert sum(each.count("val") for each in splits) == aside
    assert all(each == sorted(each) for each in splits)


def test_a_later_format_is_refused(copy):
    (copy.root / "dataset.json").write_text('{"version": 2}')
    with pytest.raises(Ground3dError, match="format version 2"):
        entries(copy.root, "train")


def test_the_four_published_question_files_are_read(data):
    counts = {"scanqa/*.json": 400, "sqa3d/*.json": 400, "scanrefer/*.json": 2 * 421, "nr3d/*.csv": 2 * 424}
    for pattern, count in counts.items():
        assert sum(len(read_exchanges(path)) for path in (data / "questions").glob(pattern)) == count


def test_a_description_is_joined_to_its_scan(samples, tmp_path):
    sample, scan = samples[0], tmp_path / "scans" / "scene0001_00"
    scan.mkdir(parents=True)
    evaluation.write_ply(sample, scan / "scene0001_00_vh_clean_2.ply")
    segments = {"segIndices": (7 * sample.cloud.superpoints).tolist()}
    (scan / "scene0001_00_vh_clean_2.0.010000.segs.json").write_text(json.dumps(segments))
    (scan / "scene0001_00.aggregation.json").write_text('{"segGroups": [{"objectId": 3, "segments": [7, 14]}]}')
    row = {"scene_id": scan.name, "object_id": "3", "object_name": "trash_can", "description": "a grey one."}
    (questions := tmp_path / "refer.json").write_text(json.dumps([row]))
    with pytest.raises(Ground3dError, match="--scans"):
        entries_of([questions], "train")
    read = entries_of([questions], "train", scan.parent)[0].load()
    (grounding,), (caption,) = read.dialogues
    assert (grounding.answer, caption.answer) == ("The <p>trash can</p><SEG>.", "a grey one.")
    assert np.flatnonzero(read.superpoints_of(grounding.targets[0])).tolist() == [1, 2]
    assert read.place_of(caption) is not None
