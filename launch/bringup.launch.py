"""Starts perception and query and, on request, the replay node and RViz. Every setting is an argument too."""

import difflib
from dataclasses import fields

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from ground3d_ros.nodes import names
from ground3d_ros.nodes.presets import KINDS, SHARE, preset_names, resolve, typed
from ground3d_ros.settings import Settings

INPUTS = names.CAMERA_STREAMS
ARGUMENTS = {
    "camera": f"The topics of a driver: {', '.join(preset_names('cameras'))}, or a YAML file like theirs.",
    "profile": f"Settings for a kind of machine: {', '.join(preset_names('profiles'))}, or a YAML file like theirs.",
    "rviz": "With true, open RViz on the map and the answers.",
    "namespace": "Of the nodes, their topics and their services.",
    "use_sim_time": "With true, follow /clock.",
    **{stream: f"The topic to take in place of {topic.name}." for stream, topic in INPUTS.items()},
    **{entry.name: f"{entry.metadata['help']} Unset: {entry.default!r}." for entry in fields(Settings)},
}


def misspellings(context: LaunchContext) -> list[LogInfo]:
    """Only a notice, since a launch file that includes this one passes all its own arguments down."""
    return [
        LogInfo(msg=f"The argument {name} is ignored. Did you mean {nearest}?")
        for name in context.launch_configurations.keys() - ARGUMENTS.keys()
        for nearest in difflib.get_close_matches(name, ARGUMENTS, n=1, cutoff=0.8)
    ]


def nodes(context: LaunchContext) -> list[Node | LogInfo]:
    given = {name: text for name in ARGUMENTS if (text := context.launch_configurations[name])}
    values, topics = resolve(given)
    clock = {"use_sim_time": values.pop("use_sim_time", False)}
    settings = Settings.of(values)

    # Without its type, a text such as "0" would reach the nodes as a number.
    parameters = {name: ParameterValue(getattr(settings, name), value_type=KINDS[name]) for name in values}
    remappings = [(INPUTS[stream].name, topic) for stream, topic in topics.items()]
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
