"""A fault at any boundary is logged and reported, and the node goes on. It runs in this process, to be given faults."""

import logging
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image

from ground3d_ros import Ground3dError, Status, msg, srv
from ground3d_ros.backends.protocol import Grounding
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.nodes import base, map_services, names, perception
from ground3d_ros.nodes.camera_input import CameraInput
from ground3d_ros.nodes.map_messages import change_message
from ground3d_ros.nodes.messages import header_message, tf_message
from ground3d_ros.nodes.query import QueryNode
from ground3d_ros.settings import Settings

QUESTION = "Where is the crate?"


def fail(*_, **__):
    raise ZeroDivisionError("planted")


@pytest.fixture
def log(capfd):
    """All that has gone to stderr. `readouterr` would lose what another thread writes meanwhile."""
    return lambda: Path("/proc/self/fd/2").read_text(errors="replace")


@pytest.fixture
def start(robot, monkeypatch):
    """Spins a node as `run` does."""
    executors = []
    monkeypatch.setattr(base, "RETRY_S", 0.05)
    monkeypatch.setattr(logging.getLogger("ground3d_ros"), "handlers", [])  # to be put back afterwards

    def start(make_node, *settings):
        rclpy.init(args=["--ros-args", *(word for each in ("autosave:=false", *settings) for word in ("-p", each))])
        node, executor = make_node(), SingleThreadedExecutor()
        executor.add_node(node)
        spinner = threading.Thread(target=base.spin, args=(node, executor, node.stopping.is_set))
        executors.append((node, executor, spinner))
        spinner.start()
        return node

    yield start
    for node, executor, spinner in executors:
        node.stopping.set()
        spinner.join()
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()


def test_perception_outlives_its_faults_and_draws_the_map_only_when_needed(robot, start, room, monkeypatch, log):
    drawn, cloud_message, compiled = [], perception.cloud_message, threading.Event()
    monkeypatch.setattr(perception, "cloud_message", lambda *parts: drawn.append(1) or cloud_message(*parts))
    monkeypatch.setattr(perception, "warm_up", compiled.wait)
    monkeypatch.setattr(perception, "PATIENCE_S", math.inf)  # there is no camera to fall silent
    node = start(perception.PerceptionNode, "change_period_s:=0.05", "map_period_s:=0.1", "voxel_size_m:=0.05")
    tf, maps = names.TF_STATIC.advertise(robot.node), names.GET_MAP.client(robot.node)
    changes = robot.listen(names.CHANGES)  # made last: once it hears, the node knows where to reply
    assert changes().problem == names.PREPARING
    compiled.set()
    node._keeper.take(room.frame())
    for _ in range(5):
        changes(lambda change: change.revision and not change.problem)
    assert not drawn
    assert robot.listen(names.MAP)().width

    with monkeypatch.context() as faults:
        for method in ("add_transforms", "take"):
            faults.setattr(node._camera.assembler, method, fail)
        for method in ("pause", "reset", "changes_since"):
            faults.setattr(node._keeper, method, fail)
        tf.publish(tf_message(header_message("map", 0), "lost", room.pose()))
        for order in (robot.client.pause_fusion, robot.client.reset_map):
            with pytest.raises(Ground3dError, match=r"failed \(ZeroDivisionError.*perception node's log"):
                order()
        robot.wait_for(maps.service_is_ready)
        assert base.call(maps, srv.GetMap.Request(), robot.patience_s) == srv.GetMap.Response()
        status = robot.diagnosis("perception", lambda status, _: "_fuse failed (ZeroDivisionError" in status.message)
        assert status.level == DiagnosticStatus.ERROR
        robot.wait_for(lambda: ", in _add_transforms\n" in log())
    tf.publish(tf_message(header_message("map", 0), "heard", room.pose()))
    robot.wait_for(lambda: "heard" in node._camera.assembler.transforms.frames())
    assert robot.client.pause_fusion() == "Fusion is paused."
    assert len(drawn) == 1
    assert all(f", in {name}\n" in log() for name in ("_pause", "outcome", "reply", "_fuse"))


def test_a_reset_is_not_confirmed_before_query_has_heard_of_it(robot, start, monkeypatch):
    monkeypatch.setattr(perception, "warm_up", lambda: None)
    monkeypatch.setattr(map_services, "QUERY_WAIT_S", robot.patience_s)
    node = start(perception.PerceptionNode, "change_period_s:=0.05")
    readiness, changes = names.READINESS.advertise(robot.node), robot.listen(names.CHANGES)
    old = changes()
    robot.wait_for(lambda: node.count_publishers(readiness.topic_name))
    with ThreadPoolExecutor(1) as caller:
        reset = caller.submit(robot.client.reset_map)
        readiness.publish(msg.Readiness(header=old.header))
        for _ in range(5):
            changes(lambda change: change.epoch != old.epoch)
        assert not reset.done()
        robot.wait_for(lambda: readiness.publish(msg.Readiness(header=changes().header)) or reset.done())
    assert "anew" in reset.result()


def test_a_pause_is_named_though_the_camera_is_silent(robot, start, monkeypatch):
    monkeypatch.setattr(perception, "warm_up", lambda: None)
    monkeypatch.setattr(perception, "PATIENCE_S", 0)
    start(perception.PerceptionNode)._keeper.pause(True)
    status = robot.diagnosis("perception", lambda status, _: perception.PAUSED in status.message)
    assert "Nothing has arrived" in status.message


class Backend:
    """Has one keyframe to understand, and finds nothing once it may."""

    needs_plan, pending = True, 1

    def __init__(self):
        self.is_asked, self.may_answer = threading.Event(), threading.Event()

    def update(self, snapshot):
        pass

    work = fail

    def ground(self, query):
        self.is_asked.set()
        self.may_answer.wait()
        return Grounding()


def test_query_gives_typed_failures_and_hears_tf_during_a_slow_question(robot, start, room, monkeypatch, log):
    backend, mapper = Backend(), Mapper(Settings(voxel_size_m=0.05))
    robot.callback(backend.may_answer.set)  # or a failure here would keep Python from ending
    monkeypatch.setattr("ground3d_ros.engine.create_backend", lambda _: backend)
    node, changes = start(QueryNode), names.CHANGES.advertise(robot.node)

    def send_until(problem, words):
        change = change_message(mapper.changes_since(0), header_message("map", time.time()), problem)
        return robot.ask_until(QUESTION, words, before=lambda: changes.publish(change)).status

    assert send_until(names.PREPARING, f"No camera frame has been fused yet. {names.PREPARING}") == Status.NO_DATA
    changes.publish(msg.MapChange(points=[1.0]))  # no whole point, so its callback raises
    mapper.integrate(room.frame())
    assert send_until("", "ZeroDivisionError") == Status.FAILED
    backend.work = lambda: setattr(backend, "pending", 0)
    robot.wait_for(lambda: robot.client.ask(QUESTION, timeout=0.1) and backend.is_asked.is_set())

    names.TF_STATIC.advertise(robot.node).publish(tf_message(header_message("map", 0), "heard", room.pose()))
    robot.wait_for(lambda: "heard" in node._transforms.frames())
    backend.may_answer.set()
    with monkeypatch.context() as faults:
        faults.setattr(node._output, "show", fail)
        answer = robot.client.ask(QUESTION)
    assert (answer.status, answer.question) == (Status.FAILED, QUESTION) and "ZeroDivisionError" in answer.text
    assert robot.client.ask(QUESTION).status == Status.NOT_FOUND
    assert all(f", in {name}\n" in log() for name in ("_take", "work", "_publish"))


def test_a_forced_qos_and_a_missing_calibration_are_named(robot, start, log):
    class Camera(base.Ground3dNode):
        def __init__(self):
            super().__init__("perception")
            self.input = CameraInput(self, lambda: None)

    advice = start(Camera, "camera_qos:=reliable").input.advice_on_silence
    robot.node.create_publisher(Image, "/eye/image", 1)
    robot.wait_for(lambda: "/eye/image: launch with camera:=" in advice())
    for topic in (names.COLOR, names.DEPTH):
        topic.advertise(robot.node)
    robot.wait_for(lambda: "No node publishes CameraInfo" in advice())
    robot.node.create_publisher(CameraInfo, "/eye/camera_info", 1)
    robot.wait_for(lambda: "/eye/camera_info: launch with color_info:=" in advice())
    robot.node.create_publisher(CameraInfo, names.COLOR_INFO.name, qos_profile_sensor_data)
    robot.wait_for(lambda: "/color/camera_info is published best effort" in advice())
    robot.wait_for(lambda: "color/camera_info', offering incompatible QoS" in log())


def test_a_callback_of_the_user_s_does_not_end_the_client(robot):
    calls = []
    robot.node.create_timer(0.01, lambda: calls.append(1) or fail())
    robot.wait_for(lambda: len(calls) > 1)
