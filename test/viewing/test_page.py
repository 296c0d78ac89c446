"""`ground3d view` on a recording, in real Chromium."""

import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from PIL import Image

from benchmarks import home
from benchmarks.browser import CHROMIUM, visiting
from ground3d_ros.viewing.glyphs import GOAL_COLOR, GRASP_COLOR

PROGRAM = [sys.executable, "-m", "benchmarks.home"]


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    folder, camera = tmp_path_factory.mktemp("home"), home.CAMERA
    for name in "color", "depth", "pose":
        (folder / name).mkdir()
    np.savetxt(folder / "intrinsics.txt", [[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    for number, frame in enumerate(map(home.view_from, [home.base_at(1.5, 0), *home.TOUR])):
        Image.fromarray(frame.color).save(folder / "color" / f"{number}.png")
        Image.fromarray(np.rint(1000 * frame.depth_m).astype(np.uint16)).save(folder / "depth" / f"{number}.png")
        np.savetxt(folder / "pose" / f"{number}.txt", frame.map_from_camera)
    with visiting(PROGRAM, str(folder), "--voxel-size-m", "0.03") as visitor:
        yield visitor


def test_the_page_shows_the_map_and_each_answer_replaces_the_last(visitor):
    visitor.wait_for_color(home.PAINTS["sofa"])
    visitor.wait_for_color(GOAL_COLOR, shown=False)
    assert "AMBIGUOUS" in visitor.ask("pick up the mug")
    assert "The best grasp" in visitor.ask("the left one")
    visitor.wait_for_color(GRASP_COLOR)
    assert "The best goal" in visitor.ask("go to the table")
    visitor.wait_for_color(GOAL_COLOR)
    visitor.wait_for_color(GRASP_COLOR, shown=False)
    assert all(url.startswith((visitor.url, "blob:", "data:")) for url in visitor.requests)


def test_a_question_stays_text(visitor):
    question = "<i>where</i> is **it** {1 + 1}"
    assert question in visitor.ask(question)


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 200), ({"Origin": "http://other.test"}, 403), ({"Host": "other.test", "Origin": "http://other.test"}, 403)],
)
def test_other_sites_are_refused(visitor, headers, status):
    with closing(HTTPConnection(urlsplit(visitor.url).netloc, timeout=30)) as connection:
        connection.request("GET", "/", headers=headers)
        assert connection.getresponse().status == status


def test_it_listens_on_loopback_alone(visitor):
    server = next(child for child in psutil.Process().children() if "view" in child.cmdline())
    assert {each.laddr.ip for each in server.net_connections() if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["view", "--voxel-size-m", "0.02"], "launch file"), (["chat", "--picture", "a.png"], "needs a recording")],
)
def test_options_that_need_a_recording_say_so(words, cause, request):
    result = subprocess.run([*PROGRAM, *words], cwd=request.config.rootpath, input="", capture_output=True, text=True)
    assert result.returncode == 1 and cause in result.stderr
