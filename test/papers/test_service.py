"""Both backends behind /ask_scene, with the nodes in processes of their own."""

import queue

import pytest

pytest.importorskip("ground3d_ros.srv")

from geometry_msgs.msg import PointStamped

from ground3d_ros import Status
from ground3d_ros.nodes import names
from ground3d_ros.nodes.client import SceneClient
from ground3d_ros.nodes.local import isolate, running
from ground3d_ros.nodes.messages import header_message, point_message

PATIENCE_S = 300  # only a failing test waits this long


def test_the_service_measures_the_models_mask_and_a_click_reaches_the_model(taught, boxes):
    isolate()
    with SceneClient() as client, running("perception"), running("query", **taught):
        answers = queue.Queue()
        names.ANSWER.subscribe(client.node, answers.put)
        clicks = names.CLICKED_POINT.advertise(client.node)
        with running("replay", source=boxes) as replay:
            assert replay.wait(PATIENCE_S) == 0
        client.wait_until_ready(PATIENCE_S, all_keyframes=True)
        answer = client.ask("How tall is the crate?", timeout=PATIENCE_S)
        assert (answer.status, answer.model_text) == (Status.OK, "The crate is 9 m."), answer.text
        assert answer.measurements[0].value == pytest.approx(0.3, abs=0.02)
        if taught["backend"] == "fase3d":
            click = PointStamped(header=header_message("map", 0.0), point=point_message((0.77, -0.22, 0.15)))
            clicks.publish(click)
            client.node.create_timer(20.0, lambda: clicks.publish(click))  # the node may not have matched it yet
            while (clicked := answers.get(timeout=PATIENCE_S)).question == answer.question:
                pass
            assert [thing.label for thing in clicked.objects] == ["tin"]
