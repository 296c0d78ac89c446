"""The launch file's arguments, camera files and profiles, as settings and remappings.

`ros2 launch` may run outside the virtual environment, so this imports only what comes with ROS.
"""

import difflib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory

from ground3d_ros.nodes.names import CAMERA_STREAMS
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

SHARE = Path(get_package_share_directory("ground3d_ros"))
KINDS: dict[str, type] = {"use_sim_time": bool} | {entry.name: type(entry.default) for entry in fields(Settings)}
TRUTHS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
WANTED = {bool: "true or false", int: "a whole number", float: "a number such as 0.5"}
MAX_FILE_BYTES = 2**16


def preset_names(folder: str) -> list[str]:
    return sorted(path.stem for path in (SHARE / "config" / folder).glob("*.yaml"))


def typed(name: str, text: str, kind: type) -> Any:
    try:
        return TRUTHS[text.strip().lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise Ground3dError(f"{name} takes {WANTED[kind]}, not {text!r}.") from None


def resolve(given: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that launch arguments choose, and each camera stream's topic."""
    if "source" in given and "camera" in given:
        raise Ground3dError("Give camera:= or source:=, not both.")
    texts: dict[str, str] = {}
    topics: dict[str, str] = {}
    if "camera" in given:
        path, root = _read("cameras", given["camera"])
        sections = _entries(path, root, ("topics", "settings"))
        topics, texts = _texts(path, sections.get("topics"), CAMERA_STREAMS), _texts(path, sections.get("settings"))
    if "profile" in given:
        texts |= _texts(*_read("profiles", given["profile"]))
    texts |= {name: text for name, text in given.items() if name in KINDS}
    if "color_info" not in topics:
        topics = _with_infos(topics)
    topics |= _with_infos({stream: topic for stream, topic in given.items() if stream in CAMERA_STREAMS})
    return {name: typed(name, text, KINDS[name]) for name, text in texts.items()}, topics


def _with_infos(topics: dict[str, str]) -> dict[str, str]:
    """A camera's calibration lies beside its images unless it is named."""
    beside = {}
    for stream in {"color", "depth"} & topics.keys():
        image = topics[stream].removesuffix("/compressed").removesuffix("/compressedDepth")
        beside[f"{stream}_info"] = image[: image.rfind("/") + 1] + "camera_info"
    return beside | topics


def _read(folder: str, name: str) -> tuple[Path, yaml.Node]:
    """Values stay text, to be read as arguments are: YAML's own guess makes 1e-3 a word and 010 eight."""
    known = preset_names(folder)
    path = SHARE / "config" / folder / f"{name}.yaml" if name in known else Path(name).expanduser()
    if not path.is_file():
        raise Ground3dError(f"{name!r} is neither a file nor one of the {folder}: {', '.join(known)}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Ground3dError(f"{path} is over the limit of {MAX_FILE_BYTES} bytes.")
    try:
        with path.open("rb") as file:
            root = yaml.compose(file, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise Ground3dError(f"{path} is not YAML (UTF-8, with plain spaces): {error}") from None
    if root is None:
        raise Ground3dError(f"{path} is empty.")
    return path, root


def _entries(path: Path, node: yaml.Node | None, allowed: Collection[str]) -> dict[str, yaml.Node]:
    if node is None or not node.value:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise Ground3dError(f"Line {node.start_mark.line + 1} of {path} must be of the form `name: value`.")
    names = Counter(str(key.value) for key, _ in node.value)
    for name, count in names.items():
        if name not in allowed:
            nearest = difflib.get_close_matches(name, allowed, n=1, cutoff=0)[0]
            raise Ground3dError(f"{path} has the unknown name {name!r}. Did you mean {nearest!r}?")
        if count > 1:
            raise Ground3dError(f"{path} sets {name} {count} times.")
    return {key.value: value for key, value in node.value}


def _texts(path: Path, node: yaml.Node | None, allowed: Collection[str] = KINDS) -> dict[str, str]:
    texts = {}
    for name, value in _entries(path, node, allowed).items():
        if not isinstance(value, yaml.ScalarNode) or value.tag.endswith(":null"):
            raise Ground3dError(f"{name} in {path} needs one plain value.")
        texts[name] = value.value
    return texts
