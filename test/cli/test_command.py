"""The command as a user runs it: in a process of its own."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from ground3d_ros.viewing.palette import object_color

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-c", "import sys; from ground3d_ros.cli.main import main; sys.exit(main())"]
WITHOUT_MODELS = [sys.executable, "-c", Path(__file__).with_name("without_models.py").read_text()]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "cwd": ROOT}


def run(*words, command=COMMAND, input="", **environment):
    return subprocess.run([*command, *words], input=input, env=os.environ | environment, timeout=600, **PIPES)


def read_until(stream, text):
    read = ""
    while not read.endswith(text):
        character = stream.read(1)
        assert character, f"the output ended without {text!r}: {read}"
        read += character
    return read


@pytest.fixture
def wall(tmp_path):
    """A frame folder that shows a grey wall one metre ahead."""
    for name in "color", "depth", "pose":
        (tmp_path / name).mkdir()
    Image.new("RGB", (160, 120), "grey").save(tmp_path / "color/000000.jpg")
    Image.fromarray(np.full((120, 160), 1000, np.uint16)).save(tmp_path / "depth/000000.png")
    np.savetxt(tmp_path / "pose/000000.txt", [[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1]])
    np.savetxt(tmp_path / "intrinsics.txt", [[150, 0, 80], [0, 150, 60], [0, 0, 1]])
    return tmp_path


def test_help_loads_no_heavy_library():
    result = run("ask", "--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "--backend" in result.stdout
    assert "argparse" in imported and not imported & {"torch", "transformers", "numba", "scipy", "rclpy"}


def test_version_is_the_installed_one():
    assert run("--version").stdout == f"ground3d {version('ground3d_ros')}\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["ask", "nowhere", "Where is it?"], "nowhere"), (["chat", ".", "--voxel-size-m", "7"], "voxel_size_m")],
)
def test_an_error_is_one_line_on_stderr(words, cause):
    result = run(*words, "--quiet")
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert line.startswith("ground3d: error:") and cause in line


def test_debug_adds_the_traceback():
    assert "Traceback" in run("fetch", "--max-regions", "0", "--debug").stderr


def test_fetch_with_no_network_and_no_cache_says_so(tmp_path):
    result = run("fetch", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert result.returncode == 1
    assert "could not be downloaded" in result.stderr and "Traceback" not in result.stderr


def test_ctrl_c_during_work_ends_it_cleanly(data):
    with subprocess.Popen([*COMMAND, "ask", data / "sequences/7scenes_redkitchen", "Where is it?"], **PIPES) as process:
        read_until(process.stderr, "Mapping")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read().endswith("\nInterrupted.\n")


@pytest.mark.parametrize(
    ("questions", "statuses", "code"),
    [
        (["Is there a sofa?"], ["OK"], 0),
        (["Where is the sofa?", "Is there a sofa?"], ["NOT_FOUND", "OK"], 3),
        (["", "Where is the sofa?"], ["INVALID_REQUEST", "NOT_FOUND"], 1),
    ],
)
def test_the_worst_answer_sets_the_exit_code(wall, questions, statuses, code):
    result = run("ask", wall, *questions, "--json", "--quiet", command=WITHOUT_MODELS)
    assert [json.loads(line)["status"] for line in result.stdout.splitlines()] == statuses
    assert (result.returncode, result.stderr) == (code, "")


def test_chat_reads_a_file_as_windows_saves_it(wall):
    saved = "\ufeffIs there a sofa?\r\n\r\n Where is the café? \r\nquit\r\nunread"
    result = run("chat", wall, "--json", command=WITHOUT_MODELS, input=saved, PYTHONIOENCODING="ascii")
    asked = [json.loads(line)["question"] for line in result.stdout.splitlines()]
    assert asked == ["Is there a sofa?", "Where is the café?"]


@pytest.mark.parametrize("code", [0, 130], ids=["Ctrl-D", "Ctrl-C"])
def test_chat_at_a_keyboard_answers_and_leaves_cleanly(wall, code):
    keyboard, terminal = pty.openpty()
    with subprocess.Popen([*WITHOUT_MODELS, "chat", wall], stdin=terminal, **PIPES) as process:
        os.write(keyboard, b"Where is the sofa?\n")
        assert process.stdout.readline().startswith("NOT_FOUND: ")
        if code:
            # Python misses a signal that comes just before it blocks in a read.
            while psutil.Process(process.pid).status() != psutil.STATUS_SLEEPING:
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
        else:
            os.write(keyboard, b"\x04")
        assert process.wait(60) == code
        assert "Traceback" not in process.stderr.read()
    os.close(keyboard)
    os.close(terminal)


def test_a_reader_that_went_away_is_no_error_message(wall):
    with subprocess.Popen([*WITHOUT_MODELS, "ask", wall, "Is there a sofa?", "--quiet"], **PIPES) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == ("", 141)


def test_questions_form_a_dialogue_on_the_real_models_and_the_last_is_drawn(data, tmp_path):
    questions = "Where is the mustard bottle?", "How tall is it?"
    result = run("ask", data / "frames/ycbv_1", *questions, "--json", "--picture", tmp_path / "out.png")
    where, tall = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 0 and "Mapping" in result.stderr
    assert tall["objects"][0]["id"] == where["objects"][0]["id"]
    assert tall["measurements"][0]["value"] == pytest.approx(0.19, abs=0.02)  # the published height
    assert (np.asarray(Image.open(tmp_path / "out.png")) == object_color(0)).all(axis=-1).sum() > 1000
