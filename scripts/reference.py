"""Writes docs/reference.md from the settings, the topics and the interface files."""

import inspect
from dataclasses import fields
from pathlib import Path

from ground3d_ros.nodes import names
from ground3d_ros.settings import Settings

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
MESSAGES = ("Answer", "GroundedObject", "Measurement", "Grasp", "Goal", "CollisionShape")
INTERFACES = ("srv/AskScene.srv", "srv/MapFile.srv", *(f"msg/{name}.msg" for name in MESSAGES))


def table(heads: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [heads, ("---",) * len(heads), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def type_name(kind: type) -> str:
    return f"`{kind.__module__.split('.')[0]}/{kind.__name__}`"


def service_table() -> str:
    services = [each for each in vars(names).values() if isinstance(each, names.Service)]
    rows = [(f"`{each.name}`", type_name(each.type), each.purpose) for each in services]
    return table(("service", "type", "what it does"), rows)


def topic_table() -> str:
    rows = [
        (f"`{each.name}`", type_name(each.type), "yes" * each.latched, each.purpose)
        for each in vars(names).values()
        if isinstance(each, names.Topic)
    ]
    return table(("topic", "type", "latched", "what it carries"), rows)


def settings_table(group: type) -> str:
    rows = []
    for entry in fields(group):
        default = str(entry.default).lower() if isinstance(entry.default, bool) else str(entry.default)
        choices, between = entry.metadata["choices"], entry.metadata["between"]
        allowed = "{:g} to {:g}".format(*between) if between else ", ".join(choices)
        rows.append((f"`{entry.name}`", f"`{default}`" if default else "", allowed, entry.metadata["help"]))
    return table(("setting", "default", "allowed", "meaning"), rows)


def page() -> str:
    parts = [
        "# Reference",
        "`make reference` writes this page from the code, and a test keeps it true.",
        "## Services",
        "The query node serves the first, and perception the rest.",
        service_table(),
        "## Topics",
        "Those from `ground3d/answer` on are outputs. All are reliable, except that the camera's follow their "
        "publisher. A latched topic is transient-local.",
        topic_table(),
        "## Settings",
        "Each is a launch argument (`voxel_size_m:=0.02`), a read-only ROS parameter, and a keyword of `Scene.open`.",
    ]
    for group in reversed(Settings.__bases__):
        parts += [f"### {inspect.getmodule(group).__doc__.rstrip('.')}", settings_table(group)]
    parts.append("## Interfaces")
    for name in INTERFACES:
        parts += [f"### {Path(name).stem}", f"```\n{(ROOT / name).read_text()}```"]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
