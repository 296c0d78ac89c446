import json
from dataclasses import fields

import numpy as np
import pytest

from ground3d_ros.cli.main import build_parser
from ground3d_ros.cli.options import NODE_ONLY, chosen_settings
from ground3d_ros.cli.output import as_json, as_text
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, Box, GroundedObject, Measurement, Quantity, Status

BOX = Box(np.array([1.0, -2, 0.5]), np.eye(3), np.array([0.12, 0.08, 0.095], np.float32))
MUG = GroundedObject(7, "mug", np.float32(0.75), BOX, np.zeros((40, 3)), np.zeros((40, 3), np.uint8), 12.5)


def parse(*words):
    return build_parser().parse_args(words)


def test_every_setting_but_the_nodes_is_an_option_of_its_own_type():
    for entry in fields(Settings):
        option = entry.name.replace("_", "-")
        if isinstance(entry.default, bool):
            word = f"--{option}" if entry.default else f"--no-{option}"
        else:
            word = f"--{option}={entry.default}"
        args, unknown = build_parser().parse_known_args(["ask", "room", "Where is it?", word])
        assert chosen_settings(args) == ({} if entry.name in NODE_ONLY else {entry.name: entry.default})
        assert bool(unknown) == (entry.name in NODE_ONLY)


def test_a_flag_does_not_swallow_the_source():
    args = parse("ask", "--fixed-camera", "room", "--json", "Where is the mug?", "the left one")
    assert (args.source.name, args.questions) == ("room", ["Where is the mug?", "the left one"])
    assert chosen_settings(args) == {"fixed_camera": True}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "COMMAND"),
        (["ask", "room"], "QUESTION"),
        (["ask", "", "Where?"], "the path is empty"),
        (["ask", "room", "How", "tall", "is", "it"], "in quotes"),
        (["ask", "room", "Where?", "--backend", "best"], "open_vocab"),
        (["ask", "room", "Where?", "--voxel-size-m", "0,01"], "invalid float"),
        (["ask", "room", "Where?", "--picture", "out.txt"], ".png"),
        (["chat", "room", "--picture", "no/such/out.png"], "no folder no/such"),
        (["fetch", "--voxel-size-m", "0.02"], "unrecognized"),
    ],
)
def test_a_wrong_command_line_names_its_fault(words, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(*words)
    assert cause in capsys.readouterr().err


def test_json_is_one_strict_line_with_every_field():
    height = Measurement(Quantity.HEIGHT, np.float64(0.095), np.inf, (np.int64(7),), np.False_, np.ones((2, 3)))
    line = as_json("Tür\n\udcff?", Answer(Status.UNSURE, "9.5 ± ∞", np.True_, (MUG,), (height,)))
    assert line.isascii() and "\n" not in line
    record = json.loads(line, parse_constant=pytest.fail)
    assert set(record) == {"question"} | {entry.name for entry in fields(Answer)}
    assert (record["status"], record["verdict"], record["text"]) == ("UNSURE", True, "9.5 ± ∞")
    assert record["measurements"] == [
        {
            "quantity": "height",
            "value": 0.095,
            "sigma": None,
            "object_ids": [7],
            "fully_seen": False,
            "line": [[1] * 3] * 2,
        }
    ]
    (mug,) = record["objects"]
    assert (mug["id"], mug["point_count"], mug["box"]["center"]) == (7, 40, [1, -2, 0.5])
    assert "points" not in mug and "colors" not in mug


def test_text_leads_with_the_status_and_lists_the_objects():
    assert as_text(Answer(Status.OK, "It is there.", objects=(MUG,))).splitlines() == [
        "OK: It is there.",
        "  #7 mug: box 0.120 x 0.080 x 0.095 m at (1.000, -2.000, 0.500), confidence 0.75",
    ]
