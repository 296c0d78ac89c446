"""Drives to a thing with Nav2:  python examples/nav2_go_to.py "go to the chair" """

import sys

from action_msgs.msg import GoalStatus
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionClient

from ground3d_ros.nodes.client import SceneClient


def go_to(client: SceneClient, command: str) -> bool:
    answer = client.ask(command, goals=True)
    print(answer.text)
    navigator = ActionClient(client.node, NavigateToPose, "navigate_to_pose")
    if answer.goals and not navigator.wait_for_server(timeout_sec=10):
        sys.exit("Nav2 is not running.")
    for goal in answer.goals:  # best first, and none unless it is safe to act
        outcome = navigator.send_goal(NavigateToPose.Goal(pose=goal.pose))
        if outcome and outcome.status == GoalStatus.STATUS_SUCCEEDED:
            return True
        if outcome and outcome.status == GoalStatus.STATUS_CANCELED:  # someone wants the robot to stop
            break
    return False


if __name__ == "__main__":
    with SceneClient() as scene:
        scene.wait_until_ready()
        sys.exit(0 if go_to(scene, " ".join(sys.argv[1:]) or "go to the chair") else 1)
