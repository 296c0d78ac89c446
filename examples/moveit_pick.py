"""Picks a thing up with MoveIt 2:  python examples/moveit_pick.py "pick up the mug"

The names are those of MoveIt's Panda demo. For its hand, launch with
gripper_opening_m:=0.08 tool_offset_m:=0.103 palm_width_m:=0.2
"""

import sys
from copy import deepcopy

from geometry_msgs.msg import Pose
from moveit_msgs import action, msg, srv
from rclpy.action import ActionClient
from shape_msgs.msg import SolidPrimitive

from ground3d_ros.nodes.client import SceneClient

BASE, TOOL, ARM, HAND = "panda_link0", "panda_hand", "panda_arm", "hand"
FINGER_JOINT, HAND_LINKS = "panda_finger_joint1", [TOOL, "panda_leftfinger", "panda_rightfinger"]
APPROACH_M, LIFT_M, SQUEEZE_M = 0.08, 0.1, 0.005  # the first is the setting approach_m


class Arm:
    def __init__(self, node):
        self._move = ActionClient(node, action.MoveGroup, "move_action")
        self._execute = ActionClient(node, action.ExecuteTrajectory, "execute_trajectory")
        self._line = node.create_client(srv.GetCartesianPath, "compute_cartesian_path")
        self._scene = node.create_client(srv.ApplyPlanningScene, "apply_planning_scene")
        waits = (self._move.wait_for_server, self._execute.wait_for_server)
        if not all(wait(10) for wait in (*waits, self._line.wait_for_service, self._scene.wait_for_service)):
            sys.exit("move_group is not running.")

    def move(self, group, goal):
        request = msg.MotionPlanRequest(group_name=group, goal_constraints=[goal], allowed_planning_time=5.0)
        request.start_state.is_diff = True
        request.max_velocity_scaling_factor = request.max_acceleration_scaling_factor = 0.2
        return succeeded(self._move.send_goal(action.MoveGroup.Goal(request=request)))

    def reach(self, pose):
        position = msg.PositionConstraint(link_name=TOOL, weight=1.0)
        position.constraint_region.primitives = [SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[0.001])]
        position.constraint_region.primitive_poses = [pose]
        tolerances = {f"absolute_{axis}_axis_tolerance": 0.01 for axis in "xyz"}
        turn = msg.OrientationConstraint(link_name=TOOL, orientation=pose.orientation, weight=1.0, **tolerances)
        position.header.frame_id = turn.header.frame_id = BASE
        return self.move(ARM, msg.Constraints(position_constraints=[position], orientation_constraints=[turn]))

    def slide(self, pose):
        request = srv.GetCartesianPath.Request(group_name=ARM, link_name=TOOL, waypoints=[pose], max_step=0.005)
        request.header.frame_id, request.start_state.is_diff, request.avoid_collisions = BASE, True, True
        path = self._line.call(request)
        goal = action.ExecuteTrajectory.Goal(trajectory=path.solution)
        return path.fraction > 0.99 and succeeded(self._execute.send_goal(goal))

    def set_gap(self, gap_m):
        finger = msg.JointConstraint(joint_name=FINGER_JOINT, position=max(gap_m, 0.0) / 2, weight=1.0)
        finger.tolerance_above = finger.tolerance_below = 0.0005
        return self.move(HAND, msg.Constraints(joint_constraints=[finger]))

    def change_scene(self, things=(), held=()):
        scene = msg.PlanningScene(is_diff=True)
        scene.world.collision_objects = list(things)
        scene.robot_state.is_diff, scene.robot_state.attached_collision_objects = True, list(held)
        return self._scene.call(srv.ApplyPlanningScene.Request(scene=scene)).success


def succeeded(outcome):
    return outcome is not None and outcome.result.error_code.val == msg.MoveItErrorCodes.SUCCESS


def shifted(pose, x, y, z):
    pose = deepcopy(pose)
    pose.position.x, pose.position.y, pose.position.z = pose.position.x + x, pose.position.y + y, pose.position.z + z
    return pose


def pick(client: SceneClient, command: str) -> bool:
    arm = Arm(client.node)
    answer = client.ask(command, grasps=True, output_frame=BASE)
    print(answer.text)
    if not answer.grasps:  # there are none unless it is safe to act
        return False
    shape = answer.collision_shapes[0]
    box = SolidPrimitive(type=SolidPrimitive.BOX, dimensions=[shape.size.x, shape.size.y, shape.size.z])
    thing = msg.CollisionObject(header=shape.pose.header, id=shape.id, pose=shape.pose.pose, primitives=[box])
    thing.primitive_poses, thing.operation = [Pose()], msg.CollisionObject.ADD
    gone = msg.CollisionObject(id=shape.id, operation=msg.CollisionObject.REMOVE)
    held = msg.AttachedCollisionObject(link_name=TOOL, object=thing, touch_links=HAND_LINKS)
    if not arm.change_scene([thing]):
        return False
    for grasp in answer.grasps:  # best first; the arm may not reach them all
        pose, way = grasp.pose.pose, grasp.approach
        if arm.set_gap(grasp.opening) and arm.reach(shifted(pose, *(-APPROACH_M * v for v in (way.x, way.y, way.z)))):
            # The fingers go inside the padded box, so it leaves the scene until it is held.
            return (
                arm.change_scene([gone])
                and arm.slide(pose)
                and arm.set_gap(grasp.width - SQUEEZE_M)
                and arm.change_scene(held=[held])
                and arm.slide(shifted(pose, 0, 0, LIFT_M))
            )
    return False


if __name__ == "__main__":
    with SceneClient() as scene:
        scene.wait_until_ready()
        sys.exit(0 if pick(scene, " ".join(sys.argv[1:]) or "pick up the mug") else 1)
