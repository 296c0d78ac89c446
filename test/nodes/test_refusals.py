"""Each reason why a question cannot be answered gets its status and its cause, and ends no node."""

import math
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from ground3d_ros import Ground3dError, Status, srv

QUESTION = "Where is the chair?"


@pytest.fixture
def no_models(tmp_path, monkeypatch):
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "empty_cache"))


@pytest.fixture
def stalled_download(no_models, monkeypatch):
    """A model hub that takes the connection and never replies."""
    with socket.create_server(("127.0.0.1", 0)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "600")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield


def test_models_that_cannot_be_downloaded_and_bad_requests(no_models, robot, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    query = robot.start("query")
    with pytest.raises(Ground3dError, match="ground3d fetch"):
        robot.client.wait_until_ready(robot.patience_s)
    answer = robot.client.ask(QUESTION)
    assert answer.status == Status.FAILED and "could not be downloaded" in answer.text

    for fields, words in [
        ({"question": " \n"}, "empty"),
        ({"question": "chair " * 200_000}, "limit"),
        ({"question": QUESTION, "conversation_id": "x" * 1000}, "conversation id"),
        ({"question": QUESTION, "timeout": -1.0}, "timeout"),
        ({"question": QUESTION, "timeout": math.nan}, "timeout"),
        ({"question": QUESTION, "max_age": -1.0}, "age"),
    ]:
        answer = robot.client.call(srv.AskScene.Request(**fields), robot.patience_s)
        assert answer.status == Status.INVALID_REQUEST and words in answer.text
    assert query.poll() is None


def test_no_camera_then_no_tf_then_models_still_loading(stalled_download, robot, wall):
    query = robot.start("query")
    robot.start("perception")
    answer = robot.ask_until(QUESTION, "/color/image")
    assert answer.status == Status.NO_DATA and "start the camera's driver" in answer.text

    without_tf = robot.start("replay", source=wall, fixed_camera=True)
    answer = robot.ask_until(QUESTION, "fixed_camera")
    assert answer.status == Status.NO_DATA and "replay_optical_frame" in answer.text
    robot.interrupt(without_tf)

    robot.replay(wall)
    assert robot.ask_until(QUESTION, "loading").status == Status.NOT_READY

    with ThreadPoolExecutor(20) as callers:
        asked = [callers.submit(robot.client.ask, f"Where is chair {n}?", timeout=robot.patience_s) for n in range(20)]
        robot.wait_for(lambda: sum(each.done() for each in asked) >= 4)
        robot.client.pause_fusion()
        robot.client.reset_map()  # which leaves the others nothing to wait for
    answers = [each.result() for each in asked]
    assert [each.question for each in answers] == [f"Where is chair {n}?" for n in range(20)]
    assert [each.status for each in answers if "16 questions are waiting" in each.text] == [Status.NOT_READY] * 4
    assert [each.status for each in answers if "paused" in each.text] == [Status.NO_DATA] * 16

    robot.interrupt(query)
    assert "Traceback" not in robot.log("query")


def test_the_client_says_when_nothing_serves(robot):
    with pytest.raises(Ground3dError, match="Nothing serves /ask_scene"):
        robot.client.wait_until_ready(0.1)
