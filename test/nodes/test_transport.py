"""The domain and the ports that a node gets."""

import os
import subprocess
import sys
import time

import psutil
import pytest
import rclpy

from ground3d_ros.nodes.local import isolate
from ground3d_ros.nodes.transport import FIRST_PORT, PORTS_PER_DOMAIN, PROFILE_VARIABLES, dds_profile

NODE = """
import sys, rclpy
from ground3d_ros.nodes.transport import using_dds_profile
with using_dds_profile():
    rclpy.init()
    node = rclpy.create_node("restarted")
print(flush=True)
sys.stdin.read()
rclpy.shutdown()
"""


def data_ports(**environment):
    """Those that a node listens on: the odd ones of its domain's 250."""
    first = FIRST_PORT + PORTS_PER_DOMAIN * int(os.environ["ROS_DOMAIN_ID"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", NODE], env=os.environ | environment, **pipes) as node:
        assert node.stdout.readline()
        ports = {each.laddr.port for each in psutil.Process(node.pid).net_connections("udp")}
    return ports & set(range(first + 11, first + PORTS_PER_DOMAIN, 2))


def test_a_domain_that_is_in_use_is_never_chosen(robot, monkeypatch):
    used, offered = int(os.environ["ROS_DOMAIN_ID"]), []
    monkeypatch.delenv("ROS_DOMAIN_ID")
    monkeypatch.setattr("random.choice", lambda domains: offered.extend(domains) or domains[0])
    isolate()
    assert offered and used not in offered


@pytest.mark.skipif("fastrtps" not in rclpy.get_rmw_implementation_identifier(), reason="the fault is Fast DDS's")
def test_a_restarted_node_listens_on_another_port_unless_the_user_has_a_profile(monkeypatch):
    """A publisher may go on writing to a killed node's shared memory, which Fast DDS names after its data port."""
    isolate()
    for variable in PROFILE_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    before = data_ports()
    time.sleep(1)  # a real node takes longer to start
    after = data_ports()
    assert before and after and not before & after
    own_profile = dict.fromkeys(PROFILE_VARIABLES, str(dds_profile()))
    assert data_ports(**own_profile) == data_ports(**own_profile) != set()
