"""What ships beside the code stays true to it."""

import configparser
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from ament_index_python.packages import get_package_prefix
from packaging.requirements import Requirement

from ground3d_ros import Ground3dError
from ground3d_ros.nodes import names


def test_the_reference_page_is_up_to_date(root):
    reference = runpy.run_path(str(root / "scripts" / "reference.py"))
    assert reference["PAGE"].read_text() == reference["page"](), "run: make reference"


def test_pip_and_colcon_give_the_same_version(root):
    pip = configparser.ConfigParser()
    pip.read(root / "setup.cfg")
    assert pip["metadata"]["version"] == ElementTree.parse(root / "package.xml").findtext("version")


def test_numpy_may_be_1_26_or_2_and_nothing_needs_opencv(root):
    pip = configparser.ConfigParser()
    pip.read(root / "setup.cfg")
    required = {each.name: each for each in map(Requirement, pip["options"]["install_requires"].strip().splitlines())}
    assert list(required["numpy"].specifier.filter(["1.21.5", "1.26.4", "2.2.6"])) == ["1.26.4", "2.2.6"]
    sources = "".join(path.read_text() for path in (root / "ground3d_ros").rglob("*.py"))
    imported = set(re.findall(r"^\s*(?:import|from) (\w+)", sources, re.MULTILINE))
    assert "numpy" in imported and not imported & {"cv2", "cv_bridge"}


@pytest.mark.parametrize(("numpy", "is_held"), [("1.21.5", True), ("1.26.4", True), ("2.2.6", False), ("", False)])
def test_setup_never_forces_numpy_2_on_a_ros_install(root, tmp_path, numpy, is_held):
    """The script runs beside a Python that has this NumPy, and prints what pip would get."""
    shutil.copytree(root / "scripts", tmp_path / "scripts")
    shutil.copy(root / "setup.cfg", tmp_path)
    (tools := tmp_path / ".venv" / "bin").mkdir(parents=True)
    for name in ("python", "pip"):
        (tools / name).write_text(
            f'#!/bin/sh\ncase "$*" in *version*numpy*) echo {numpy};; *--editable*) echo "$*"; exit 1;; esac\n'
        )
        (tools / name).chmod(0o755)
    environment = os.environ | {"ROS_DISTRO": "humble"}
    words = subprocess.run([tmp_path / "scripts/setup.sh"], env=environment, capture_output=True).stdout.split()
    assert b"--editable" in words and (b"numpy<2" in words) == is_held


def test_the_rviz_view_uses_the_nodes_topics_and_qos(root):
    view = yaml.safe_load((root / "resource" / "ground3d.rviz").read_text())["Visualization Manager"]
    shown = {
        (each["Topic"]["Value"], each["Class"].split("/")[1], each["Topic"]["Durability Policy"] == "Transient Local")
        for each in view["Displays"]
        if "Topic" in each
    }
    outputs = (names.MAP, names.MASKS, names.MARKERS, names.ANSWER_IMAGE, names.OCCUPANCY)
    assert shown == {(each.name, each.type.__name__.replace("OccupancyGrid", "Map"), each.latched) for each in outputs}
    assert {each["Topic"]["Reliability Policy"] for each in view["Displays"] if "Topic" in each} == {"Reliable"}
    assert [each["Topic"]["Value"] for each in view["Tools"] if "Topic" in each] == [names.CLICKED_POINT.name]


def test_the_launch_file_starts_the_nodes_that_its_arguments_ask_for(root):
    pytest.importorskip("launch_ros.actions", reason="the ROS wheels have no launch")
    from launch import LaunchContext

    bringup = runpy.run_path(str(root / "launch" / "bringup.launch.py"))

    def executables(**arguments):
        context = LaunchContext()
        context.launch_configurations.update(dict.fromkeys(bringup["ARGUMENTS"], "") | arguments)
        return [action.node_executable for action in bringup["nodes"](context)]

    assert executables(camera="zed", profile="cpu") == ["perception", "query"]
    assert executables(source="folder", rviz="true") == ["perception", "query", "replay", "rviz2"]
    with pytest.raises(Ground3dError, match="realsense"):
        executables(camera="realsens")


def test_a_node_keeps_its_interpreter_and_names_it_when_an_import_fails(tmp_path):
    script = Path(get_package_prefix("ground3d_ros"), "lib", "ground3d_ros", "perception")
    (tmp_path / "numpy.py").write_text("raise ImportError('no NumPy here')")
    environment = os.environ | {"PATH": "/nowhere", "PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    result = subprocess.run([script], env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 1
    assert result.stderr.startswith(sys.prefix) and "cannot start the perception node: no NumPy here" in result.stderr
