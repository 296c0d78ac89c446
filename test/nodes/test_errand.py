"""Both nodes over DDS, with a simulated robot whose localisation is off, and a backend that needs no models."""

import importlib.util
import json
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from rclpy.action import ActionServer
from sensor_msgs.msg import CameraInfo

from benchmarks import home
from benchmarks.browser import CHROMIUM, visiting
from benchmarks.simulation import Block
from ground3d_ros import Status
from ground3d_ros.nodes import names
from ground3d_ros.nodes.map_messages import grid_message, read_grid
from ground3d_ros.nodes.messages import depth_message, header_message, image_message, read_pose, read_xyz, tf_message
from ground3d_ros.planning.occupancy import FREE, OCCUPIED, Grid
from ground3d_ros.sensors.cameras import camera_info_fields
from ground3d_ros.sensors.transforms import stamp_seconds
from ground3d_ros.viewing.glyphs import GOAL_COLOR

PROGRAM = [sys.executable, "-m", "benchmarks.home"]
SETTINGS = {"voxel_size_m": 0.02, "change_period_s": 0.2, "map_period_s": 0.5}
LOCALISATION_ERROR_M = np.array([0.025, -0.02, 0.0])
MAX_AGE_S = 5.0  # a busy test machine can miss the default


class SimulatedRobot:
    def __init__(self, robot):
        self.robot, self.client, self.node = robot, robot.client, robot.node
        self._topics = [each.advertise(self.node) for each in (names.TF, names.COLOR_INFO, names.COLOR, names.DEPTH)]
        self._taken = robot.listen(names.TAKEN)
        self._taken()
        self._lock = threading.Lock()
        self._state = None
        self.camera = self.node.create_timer(0.3, self._publish)

    def now_s(self):
        return self.node.get_clock().now().nanoseconds / 1e9

    def drive_to(self, base, error_m=(0, 0, 0)):
        """Returns once the query node has a frame from there."""
        believed = base.copy()
        believed[:3, 3] += error_m
        frame = home.view_from(base)
        with self._lock:
            self._state, arrived_s = (frame, believed), self.now_s()
        self.client.ask("Where is the table?", observed_after=arrived_s)

    def _publish(self):
        with self._lock:
            state, stamp_s = self._state, self.now_s()
        if state:
            frame, believed = state
            poses = tf_message(header_message("map", stamp_s), "base_link", believed)
            poses.transforms += tf_message(
                header_message("base_link", stamp_s), "eye", home.BASE_FROM_CAMERA
            ).transforms
            header = header_message("eye", stamp_s)
            info = CameraInfo(header=header, **camera_info_fields(frame.camera))
            messages = poses, info, image_message(header, frame.color), depth_message(header, frame)
            for topic, message in zip(self._topics, messages, strict=True):
                topic.publish(message)


@contextmanager
def program(root, *words, **streams):
    with subprocess.Popen([*PROGRAM, *words], cwd=root, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def sim(shared_robot, root):
    shared_robot.start("perception", **SETTINGS)
    settings = [word for name, value in SETTINGS.items() for word in ("-p", f"{name}:={value}")]
    shared_robot.enter_context(program(root, "--ros-args", *settings, "-p", f"grasp_max_age_s:={MAX_AGE_S}"))
    sim = SimulatedRobot(shared_robot)
    sim.drive_to(home.TOUR[0])
    sim.client.wait_until_ready(120)
    for base in home.TOUR:
        sim.drive_to(base)
    yield sim
    sim.camera.cancel()


def test_the_whole_errand_ends_with_a_grasp_on_the_mug_that_was_chosen(sim):
    both = sim.client.ask("go to the mug")
    assert both.status == Status.AMBIGUOUS and len(both.objects) == 2 and not both.goals, both.text
    chosen = sim.client.ask("the right one")
    assert chosen.status == Status.OK and chosen.goals[0].pose.header.frame_id == "map", chosen.text
    mug_id, base = chosen.objects[0].id, read_pose(chosen.goals[0].pose.pose)
    assert min(block.distance_m(base[:2, 3]) for block in home.BLOCKS[1:]) > 0.3

    sim.drive_to(base, LOCALISATION_ERROR_M)
    asked_s = sim.now_s()
    answer = sim.client.ask("pick it up", object_id=mug_id, output_frame="base_link", observed_after=asked_s)
    assert answer.status == Status.OK and answer.grasps, answer.text
    grasp, shape = answer.grasps[0], answer.collision_shapes[0]
    assert (grasp.object_id, shape.id, grasp.pose.header.frame_id) == (mug_id, f"ground3d_{mug_id}", "base_link")
    assert stamp_seconds(grasp.pose.header.stamp) > asked_s
    # Where the arm really goes: onto the rim, with none of the 3 cm of localisation error.
    center, middle = (base @ [*read_xyz(each), 1] for each in (grasp.center, shape.pose.pose.position))
    assert np.linalg.norm(center[:2] - home.RIGHT_MUG) == pytest.approx(home.MUG_RADIUS_M, abs=0.008)
    assert 0 < center[2] - home.TABLE_TOP_M < home.MUG_HEIGHT_M
    assert np.linalg.norm(middle[:2] - home.RIGHT_MUG) < 0.03
    markers = sim.robot.listen(names.MARKERS)(lambda message: message.markers[0].header.stamp == answer.header.stamp)
    assert sum(each.ns == "grasps" for each in markers.markers) == len(answer.grasps)


def test_an_output_frame_whose_tf_has_stopped_gives_no_grasp(sim):
    sim.drive_to(home.base_at(1.5, 0))
    tf, stopped = names.TF.advertise(sim.node), tf_message(header_message("map", sim.now_s() - 20), "arm", np.eye(4))

    def ask():
        tf.publish(stopped)
        return sim.client.ask("pick up the left mug", output_frame="arm")

    sim.robot.wait_for(lambda: ask().status != Status.INVALID_REQUEST)
    answer = ask()
    assert answer.status == Status.UNSURE and not answer.grasps, answer.text
    assert "behind the camera" in answer.no_grasp_reason


def test_a_mug_that_is_out_of_view_gets_a_goal_and_no_grasp(sim):
    sim.drive_to(home.base_at(0.4, 1.0, 1.2))
    answer = sim.client.ask("pick up the nearest mug")
    assert answer.status == Status.STALE and answer.goals and not answer.grasps, answer.text
    assert "does not show it now" in answer.no_grasp_reason


def test_a_camera_that_has_stopped_gives_no_grasp(sim):
    sim.drive_to(home.base_at(1.5, 0))
    assert sim.client.ask("pick up the left mug").grasps
    sim.camera.cancel()
    stopped_s = sim.now_s()
    sim.robot.wait_for(lambda: sim.now_s() > stopped_s + MAX_AGE_S + 0.5)
    answer = sim.client.ask("pick up the left mug")
    sim.camera.reset()
    assert answer.status == Status.STALE and not answer.grasps and "grasp_max_age_s" in answer.no_grasp_reason


def test_asking_publishes_nothing_that_a_planner_obeys(sim):
    assert sim.client.ask("go to the box", grasps=True).goals
    published = {name for name, _ in sim.node.get_publisher_names_and_types_by_node("query", "/")}
    called = {name for name, _ in sim.node.get_client_names_and_types_by_node("query", "/")}
    ours = {name for name in published | called if name.startswith("/ground3d/")}
    assert "/ground3d/answer" in ours and (published | called) - ours <= {
        "/diagnostics",
        "/rosout",
        "/parameter_events",
    }


def test_the_occupancy_grid_shows_the_floor_and_the_table(sim):
    grid = read_grid(sim.robot.listen(names.OCCUPANCY)(), np.eye(4))
    assert grid.cells[grid.index_of(np.array([(1.4, 0.3), (2.1, 0.0)]))[0]].tolist() == [FREE, OCCUPIED]


def test_chat_holds_a_dialogue_with_the_running_nodes(sim, root):
    sim.drive_to(home.base_at(1.5, 0))
    lines = "pick up the mug\nthe left one\n"
    chat = subprocess.run([*PROGRAM, "chat", "--json"], cwd=root, input=lines, capture_output=True, text=True)
    first, second = map(json.loads, chat.stdout.splitlines())
    assert (first["status"], second["status"], chat.returncode) == ("AMBIGUOUS", "OK", 3), chat.stderr
    assert np.linalg.norm(second["grasps"][0]["center"][:2] - home.LEFT_MUG) < 0.06


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
def test_the_page_shows_the_running_nodes_map_and_answers(sim):
    sim.camera.cancel()  # drawing without a GPU takes both cores
    with ExitStack() as stack:
        stack.callback(sim.camera.reset)
        visitor = stack.enter_context(visiting(PROGRAM))
        visitor.wait_for_color(home.PAINTS["sofa"])
        assert "The best goal" in visitor.ask("go to the table")
        visitor.wait_for_color(GOAL_COLOR)


@pytest.mark.skipif(not importlib.util.find_spec("nav2_msgs"), reason="needs nav2_msgs")
def test_the_nav2_example_tries_the_goals_in_turn(sim):
    from nav2_msgs.action import NavigateToPose

    from examples.nav2_go_to import go_to

    goals = []

    def navigate(handle):
        goals.append(handle.request.pose)
        handle.succeed() if len(goals) == 2 else handle.abort()
        return NavigateToPose.Result()

    ActionServer(sim.node, NavigateToPose, "navigate_to_pose", navigate)
    assert not go_to(sim.client, "go to the mug") and not goals
    assert go_to(sim.client, "go to the table")
    assert [goal.pose for goal in goals] == [goal.pose.pose for goal in sim.client.ask("go to the table").goals[:2]]


@pytest.mark.skipif(not importlib.util.find_spec("moveit_msgs"), reason="needs moveit_msgs")
def test_the_moveit_example_approaches_closes_and_lifts(sim):
    from moveit_msgs import action, srv

    from examples import moveit_pick

    heard = []

    def act(kind):
        def serve(handle):
            heard.append(handle.request)
            handle.succeed()
            result = kind.Result()
            result.error_code.val = result.error_code.SUCCESS
            return result

        return serve

    for kind, name in (action.MoveGroup, "move_action"), (action.ExecuteTrajectory, "execute_trajectory"):
        ActionServer(sim.node, kind, name, act(kind))
    for kind, name, reply in (
        (srv.GetCartesianPath, "compute_cartesian_path", srv.GetCartesianPath.Response(fraction=1.0)),
        (srv.ApplyPlanningScene, "apply_planning_scene", srv.ApplyPlanningScene.Response(success=True)),
    ):
        sim.node.create_service(kind, name, lambda request, _, reply=reply: heard.append(request) or reply)
    mount = tf_message(header_message("base_link", 0.0), moveit_pick.BASE, np.eye(4))
    names.TF_STATIC.advertise(sim.node).publish(mount)
    sim.drive_to(home.base_at(1.5, 0))

    assert moveit_pick.pick(sim.client, "pick up the left mug")
    added, opened, reached, _, approached, _, closed, held, lifted, _ = heard
    assert added.scene.world.collision_objects[0].id == held.scene.robot_state.attached_collision_objects[0].object.id
    gaps_m = [each.request.goal_constraints[0].joint_constraints[0].position for each in (opened, closed)]
    before = read_pose(reached.request.goal_constraints[0].position_constraints[0].constraint_region.primitive_poses[0])
    there, raised = (read_pose(each.waypoints[0]) for each in (approached, lifted))
    assert gaps_m[0] > gaps_m[1] and (raised - there)[:3, 3] == pytest.approx([0, 0, 0.1])
    assert (there - before)[:3, 3] == pytest.approx(0.08 * there[:3, 2])
    assert np.linalg.norm((there @ [0, 0, 0.13, 1])[:2] + np.array([1.5, 0]) - home.LEFT_MUG) < 0.06


def test_goals_lie_on_nav2_s_map_when_there_is_one(sim):
    """Last, since the map is latched."""
    sim.drive_to(home.base_at(0, 0))
    first = read_pose(sim.client.ask("go to the box").goals[0].pose.pose)[:2, 3]
    grid = Grid(np.zeros((200, 200), np.int8), 0.05, home.base_at(-4, -4))
    keep_out = Block(*first, 0.2, 0.2, 0, 1)
    grid.cells[keep_out.distance_m(grid.places(*np.indices(grid.cells.shape))) == 0] = OCCUPIED
    maps = names.NAVIGATION_MAP.advertise(sim.node)

    def keeps_out():
        goals = sim.client.ask("go to the box").goals
        return goals and all(keep_out.distance_m(read_pose(goal.pose.pose)[:2, 3]) > 0.3 for goal in goals)

    maps.publish(grid_message(grid, header_message("map", 0.0)))
    sim.robot.wait_for(keeps_out)
    maps.publish(grid_message(grid, header_message("elsewhere", 0.0)))
    sim.robot.wait_for(lambda: "'elsewhere'" in sim.client.ask("go to the box").no_goal_reason)
