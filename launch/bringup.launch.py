"""Starts perception and query and, on request, the replay node and RViz. Every setting is an argument too."""

import difflib
from dataclasses import fields
from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from ground3d_ros.nodes import names
from ground3d_ros.settings import Settings

SHARE = Path(get_package_share_directory("ground3d_ros"))
INPUTS = names.CAMERA_STREAMS
KINDS = {"use_sim_time": bool} | {entry.name: type(entry.default) for entry in fields(Settings)}


def presets(folder: str) -> list[str]:
    return sorted(path.stem for path in (SHARE / "config" / folder).glob("*.yaml"))


ARGUMENTS = {
    "camera": f"The topics of a driver: {', '.join(presets('cameras'))}.",
    "profile": f"Settings for a kind of machine: {', '.join(presets('profiles'))}, or a YAML file like theirs.",
    "rviz": "With true, open RViz on the map and the answers.",
    "namespace": "Of the nodes, their topics and their services.",
    "use_sim_time": "With true, follow /clock.",
    **{stream: f"The topic to take in place of {topic.name}." for stream, topic in INPUTS.items()},
    **{entry.name: f"{entry.metadata['help']} Unset: {entry.default!r}." for entry in fields(Settings)},
}


def read_preset(folder: str, name: str) -> dict:
    path = SHARE / "config" / folder / f"{name}.yaml" if name in presets(folder) else Path(name).expanduser()
    if not path.is_file():
        raise ValueError(f"{name!r} is neither a file nor one of the {folder}: {', '.join(presets(folder))}.")
    preset = yaml.safe_load(path.read_bytes())
    if not isinstance(preset, dict):
        raise ValueError(f"{path} must hold lines of the form `name: value`.")
    return preset


def typed(name: str, text: str, kind: type) -> bool | int | float | str:
    try:
        return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise ValueError(f"{name} takes {'true or false' if kind is bool else 'a number'}, not {text!r}.") from None


def input_topics(given: dict[str, str], camera: dict) -> dict[str, str]:
    """A camera's calibration lies beside its images unless it is named."""
    topics = camera.get("topics", {}) | {stream: given[stream] for stream in INPUTS if stream in given}
    for stream in {"color", "depth"} & given.keys():
        image = given[stream].removesuffix("/compressed").removesuffix("/compressedDepth")
        topics[f"{stream}_info"] = given.get(f"{stream}_info", image[: image.rfind("/") + 1] + "camera_info")
    return topics


def misspellings(context: LaunchContext) -> list[LogInfo]:
    """Only a notice, since a launch file that includes this one passes all its own arguments down."""
    return [
        LogInfo(msg=f"The argument {name} is ignored. Did you mean {nearest}?")
        for name in context.launch_configurations.keys() - ARGUMENTS.keys()
        for nearest in difflib.get_close_matches(name, ARGUMENTS, n=1, cutoff=0.8)
    ]


def nodes(context: LaunchContext) -> list[Node | LogInfo]:
    given = {name: text for name in ARGUMENTS if (text := context.launch_configurations[name])}
    if "source" in given and "camera" in given:
        raise ValueError("Give camera:= or source:=, not both.")
    camera = read_preset("cameras", given["camera"]) if "camera" in given else {}
    profile = read_preset("profiles", given["profile"]) if "profile" in given else {}
    arguments = {name: typed(name, text, KINDS[name]) for name, text in given.items() if name in KINDS}
    values = camera.get("settings", {}) | profile | arguments
    clock = {"use_sim_time": values.pop("use_sim_time", False)}
    settings = Settings.of(values)

    # Without its type, a text such as "0" would reach the nodes as a number.
    parameters = {name: ParameterValue(getattr(settings, name), value_type=KINDS[name]) for name in values}
    remappings = [(INPUTS[stream].name, topic) for stream, topic in input_topics(given, camera).items()]
    common = {"namespace": given.get("namespace", ""), "output": "screen"}
    actions = [
        Node(package="ground3d_ros", executable=name, parameters=[clock | parameters], remappings=remappings, **common)
        for name in ["perception", "query"] + ["replay"] * bool(settings.source)
    ]
    if typed("rviz", given.get("rviz", "false"), bool):
        view = ["-d", str(SHARE / "resource" / "ground3d.rviz"), "-f", names.map_frame(settings)]
        actions.append(Node(package="rviz2", executable="rviz2", arguments=view, parameters=[clock], **common))
    return [*misspellings(context), *actions]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
