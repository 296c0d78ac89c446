"""The main job on real input."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from ground3d_ros import Scene, Status
from ground3d_ros.nodes.client import points_of

KITCHEN_FRAMES = 10


def test_the_kitchen_over_topics_and_tf_gives_the_answers_of_a_scene(data, robot, tmp_path):
    kitchen, short = data / "sequences" / "7scenes_redkitchen", tmp_path / "kitchen"
    for name in ("color", "depth", "pose"):
        (short / name).mkdir(parents=True)
        for path in sorted((kitchen / name).iterdir())[:KITCHEN_FRAMES]:
            (short / name / path.name).symlink_to(path)
    (short / "intrinsics.txt").symlink_to(kitchen / "intrinsics.txt")
    scene = Scene.open(short)
    assert len(scene.snapshot.keyframes) > 1

    robot.start("perception")
    robot.start("query")
    robot.replay(short)
    robot.client.wait_until_ready(all_keyframes=True)

    for question in ("Where is a chair?", "Where is a mug?", "How tall is the table?"):
        answer, expected = robot.client.ask(question), scene.ask(question)
        assert answer.status == expected.status and answer.status in (Status.OK, Status.UNSURE), answer.text
        for thing, twin in zip(answer.objects, expected.objects, strict=True):
            assert len(points_of(thing)) == pytest.approx(len(twin.points), rel=0.03)
            np.testing.assert_allclose(points_of(thing).mean(axis=0), twin.points.mean(axis=0), atol=0.01)
        values = [each.value for each in answer.measurements]
        assert values == pytest.approx([each.value for each in expected.measurements], abs=0.005)
    assert answer.measurements[0].value == pytest.approx(0.73, abs=0.03)


def test_the_demo_prints_answers_and_saves_their_pictures(root, tmp_path):
    demo = subprocess.run([sys.executable, root / "examples" / "demo.py"], cwd=tmp_path, capture_output=True, text=True)
    assert demo.returncode == 0 and "Traceback" not in demo.stderr, demo.stdout + demo.stderr
    assert "motorcycle #" in demo.stdout
    assert np.asarray(Image.open(tmp_path / "out" / "demo_1.png")).std() > 20
