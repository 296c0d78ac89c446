"""What ships beside the code stays true to it."""

import configparser
import os
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from ament_index_python.packages import get_package_prefix

from ground3d_ros.nodes import names
from ground3d_ros.settings import Settings


def read_all(folder):
    files = {path.stem: yaml.safe_load(path.read_text()) for path in folder.glob("*.yaml")}
    assert files
    return files


def test_the_reference_page_is_up_to_date(root):
    reference = runpy.run_path(str(root / "scripts" / "reference.py"))
    assert reference["PAGE"].read_text() == reference["page"](), "run: make reference"


def test_pip_and_colcon_give_the_same_version(root):
    pip = configparser.ConfigParser()
    pip.read(root / "setup.cfg")
    assert pip["metadata"]["version"] == ElementTree.parse(root / "package.xml").findtext("version")


def test_every_profile_holds_valid_settings(root):
    for values in read_all(root / "config" / "profiles").values():
        assert Settings.of(values) != Settings()


def test_every_camera_preset_names_what_perception_needs(root):
    for preset in read_all(root / "config" / "cameras").values():
        assert {"color", "color_info", "depth"} <= preset["topics"].keys() <= names.CAMERA_STREAMS.keys()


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
    assert bringup["input_topics"]({"color": "/eye/image/compressed"}, {})["color_info"] == "/eye/camera_info"
    with pytest.raises(ValueError, match="realsense"):
        executables(camera="realsens")


def test_a_node_keeps_its_interpreter_and_names_it_when_an_import_fails(tmp_path):
    script = Path(get_package_prefix("ground3d_ros"), "lib", "ground3d_ros", "perception")
    (tmp_path / "numpy.py").write_text("raise ImportError('no NumPy here')")
    environment = os.environ | {"PATH": "/nowhere", "PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    result = subprocess.run([script], env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert result.stderr.startswith(sys.prefix) and "cannot start the perception node: no NumPy here" in result.stderr
