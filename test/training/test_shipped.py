"""The checkpoint in the package, and the hints that it reads."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ground3d_ros import Scene, Status
from ground3d_ros.backends.open_vocab.vocabulary import ENTRIES
from ground3d_ros.backends.point_language.clouds import Outline, cut, with_hints
from ground3d_ros.backends.point_language.naming import embedding_for
from ground3d_ros.models import checkpoints
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.generation import Prefixes, Speaker
from ground3d_ros.settings import Settings
from ground3d_ros.training.views import fused

SHIPPED = checkpoints.find(checkpoints.SHIPPED)


@pytest.fixture(scope="module")
def network():
    return checkpoints.Checkpoint.open(SHIPPED).load(torch.device("cpu"))


def test_it_is_small():
    assert SHIPPED.stat().st_size < 25e6


def test_listed_names_do_not_match_each_other(network):
    embed = embedding_for(network.design, Settings())
    rows = np.stack([embed(entry.names[0]) for entry in ENTRIES])
    assert np.abs(rows @ rows.T - np.eye(len(rows))).max() < 0.05
    assert embed("the leftmost Couches") @ embed("sofa") > 0.99


def test_it_picks_among_things_of_one_name(network, room):
    boxes = {
        "left": ((0.2, 0.3, 0), (0.4, 0.5, 0.2), (200, 20, 20)),
        "tall": ((0.3, -0.5, 0), (0.5, -0.3, 0.5), (20, 20, 200)),
        "near": ((-0.4, -0.05, 0), (-0.3, 0.05, 0.1), (20, 200, 20)),
    }
    snapshot = fused(room.frame(boxes.values()), Settings(voxel_size_m=0.02))
    outlines = [Outline(room.within(snapshot.points, box), {"kettle": 0.6}) for box in boxes.values()]
    cloud, kept, _ = cut(snapshot.points, snapshot.colors, snapshot.normals, network.design.points, 2000, outlines)
    outlines = [replace(outline, covers=outline.covers[kept]) for outline in outlines]
    cloud = with_hints(cloud, outlines, snapshot.map_from_viewer, embedding_for(network.design, Settings()))
    scene, speaker = network.encode(cloud), Speaker(network)
    for words, name in {"kettle on the left": "left", "tallest kettle": "tall", "closest kettle": "near"}.items():
        reply = speaker.reply(scene, [Turn(f"Find the {words}.")], Prefixes(0), 30)
        (logits,) = reply.mask_logits.numpy()
        np.testing.assert_array_equal(
            logits > 0, cloud.hints.covers[list(boxes).index(name)], f"{reply.text} {logits.max()}"
        )


def test_it_measures_a_real_thing_and_is_unsure_of_what_it_cannot_know(data):
    scene = Scene.open(data / "frames/nocs_real_test_1", backend="fase3d")
    assert scene.ask("Find the laptop.").status is Status.OK
    followed = scene.ask("How tall is it?")
    assert (followed.status, followed.objects[0].label) == (Status.OK, "laptop")
    assert scene.ask("How wide is it?", conversation_id="new").status is Status.UNSURE
    for question in (
        "the other one",
        "How tall is the bathtub?",
        "Is there a giraffe?",
        "Find the purple laptop.",
        "Find the hinge of the laptop.",
        "Find the second tallest laptop.",
        "Find the laptop under the sofa.",
        "How many mugs are there?",
        "Describe the scene.",
    ):
        assert scene.ask(question).status is Status.UNSURE, question
